import { QuietButton } from './buttons.tsx';
import { linkWith } from './route.ts';

/** Each page has an address of its own, so the browser's Back button leads to the one before. */
export function Pager({ after, next }: { after: string | undefined; next: string | undefined }) {
  return (
    <>
      <QuietButton disabled={!after} onClick={() => location.assign(linkWith({ after: undefined }))}>
        Newest
      </QuietButton>
      <QuietButton disabled={!next} onClick={() => location.assign(linkWith({ after: next }))}>
        Older
      </QuietButton>
    </>
  );
}

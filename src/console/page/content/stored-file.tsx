import { useState } from 'preact/hooks';
import { type FileName, filePathOf } from '../../../protocol/files.ts';
import { requireHttpUrl } from '../../../support/urls.ts';
import { currentServer } from '../session.ts';
import { Button } from '../ui/buttons.tsx';
import { ErrorNotice } from '../ui/notices.tsx';

/** The browser follows a short-lived link, so the file goes to the disk and not through the page. */
async function download(file: FileName): Promise<void> {
  const { url } = await currentServer().post<{ url: string }>(
    `${filePathOf(file)}/link?expiresInMs=60000`,
    {},
  );
  Object.assign(document.createElement('a'), {
    href: requireHttpUrl(url).href,
    download: '',
    rel: 'noreferrer',
  }).click();
}

/** A file that the agent's server stores, and gives only to its owner. */
export function StoredFile({ file, type, name }: { file: FileName; type: string; name: string }) {
  const [error, setError] = useState<unknown>();
  return (
    <>
      <div class="line">
        <bdi class="clip">{name}</bdi>
        <span class="muted clip grow">{type}</span>
        <Button aria-label={`Download ${name}`} onClick={() => download(file).then(setError, setError)}>
          Download
        </Button>
      </div>
      <ErrorNotice error={error} />
    </>
  );
}

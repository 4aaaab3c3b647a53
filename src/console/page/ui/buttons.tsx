import type { ComponentProps } from 'preact';
import { useRef, useState } from 'preact/hooks';

export const Button = (props: ComponentProps<'button'>) => <button type="button" {...props} />;
export const QuietButton = (props: ComponentProps<'button'>) => <Button class="quiet" {...props} />;

/** A page that is served without TLS has no `navigator.clipboard`, and can copy only in the older way. */
async function copy(text: string): Promise<void> {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData('text/plain', text);
    event.preventDefault();
  };
  document.addEventListener('copy', fill, { once: true });
  if (!document.execCommand('copy')) throw new Error('The browser would not copy');
}

export function CopyButton({ text }: { text: string }) {
  const [outcome, setOutcome] = useState<string>();
  return (
    <QuietButton
      onClick={() =>
        copy(text).then(
          () => setOutcome('Copied'),
          () => setOutcome('Not copied'),
        )
      }
      onBlur={() => setOutcome(undefined)}
    >
      {outcome ?? 'Copy'}
    </QuietButton>
  );
}

interface FileProps extends ComponentProps<'button'> {
  accept?: string;
  multiple?: boolean;
  onFiles(event: Event, files: FileList | null): void;
}

/** Opens the file picker. The choice is then cleared, so that the same file can be chosen again. */
export function FileButton({ accept, multiple, onFiles, ...button }: FileProps) {
  const picker = useRef<HTMLInputElement>(null);
  function take(event: Event & { currentTarget: HTMLInputElement }) {
    onFiles(event, event.currentTarget.files);
    event.currentTarget.value = '';
  }
  return (
    <>
      <input ref={picker} type="file" accept={accept} multiple={multiple} hidden onChange={take} />
      <Button {...button} onClick={() => picker.current?.click()} />
    </>
  );
}

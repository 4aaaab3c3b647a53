import type { ComponentProps } from 'preact';
import { useRef } from 'preact/hooks';

export const Button = (props: ComponentProps<'button'>) => <button type="button" {...props} />;
export const QuietButton = (props: ComponentProps<'button'>) => <Button class="quiet" {...props} />;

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

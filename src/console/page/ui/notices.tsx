import type { ComponentChildren } from 'preact';
import { A2AError, messageOf } from '../../../protocol/errors.ts';

/** Renders nothing if there is no error. */
export function ErrorNotice({ error }: { error: unknown }) {
  if (error === undefined) return null;
  return (
    <p class="problem" role="alert">
      {messageOf(error)} {error instanceof A2AError && <code>({error.reason})</code>}
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

import type { RefObject } from 'preact';
import { useState } from 'preact/hooks';
import { isInterrupted } from '../../../protocol/task-state.ts';
import { partOf } from '../content/files.ts';
import { Button, FileButton } from '../ui/buttons.tsx';
import { formatBytes } from '../ui/format.ts';
import { ErrorNotice } from '../ui/notices.tsx';
import type { Conversation } from './conversation.ts';

/** Past this a browser may run out of memory. The server has a limit of its own. */
const MAX_FILE_BYTES = 32 * 1024 * 1024;

/** Safari ends a composition before the Enter that confirmed it, and marks that key only by its code. */
const COMPOSING_KEY_CODE = 229;

interface Props {
  conversation: Conversation;
  input: RefObject<HTMLTextAreaElement | null>;
  text: string;
  onText(text: string): void;
  skill: string;
  onSkill(id: string): void;
}

export function Composer({ conversation, input, text, onText, skill, onSkill }: Props) {
  const { busy, openTask, agent } = conversation;
  const [files, setFiles] = useState<File[]>([]);
  const [error, setError] = useState<unknown>();
  const isAsked = openTask !== undefined && isInterrupted(openTask.status.state) && !busy;

  function attach(event: Event, given: FileList | null | undefined) {
    if (!given?.length) return;
    event.preventDefault();
    const all = [...files, ...given];
    const fits = all.reduce((sum, file) => sum + file.size, 0) <= MAX_FILE_BYTES;
    setError(fits ? undefined : new Error(`Attachments may hold ${formatBytes(MAX_FILE_BYTES)} in all`));
    if (fits) setFiles(all);
  }

  async function send() {
    const { draft } = conversation;
    if (conversation.busy || (!draft.trim() && files.length === 0)) return;
    setError(undefined);
    onText('');
    setFiles([]);
    const taken = await Promise.all(files.map(partOf))
      .then((parts) =>
        conversation.send(draft.trim() ? [{ text: draft }, ...parts] : parts, skill || undefined),
      )
      .catch(setError);
    if (taken || conversation.draft) return;
    onText(draft);
    setFiles(files);
  }

  function sendOnEnter(event: KeyboardEvent) {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing || event.keyCode === COMPOSING_KEY_CODE)
      return;
    event.preventDefault();
    void send();
  }

  return (
    <form
      class={isAsked ? 'composer stack asked' : 'composer stack'}
      onSubmit={(event) => {
        event.preventDefault();
        input.current?.focus();
        void send();
      }}
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => attach(event, event.dataTransfer?.files)}
    >
      <ErrorNotice error={error} />
      <textarea
        ref={input}
        rows={2}
        aria-label="Message"
        placeholder={isAsked ? 'Answer the question' : `Write to ${agent.card.name}`}
        value={text}
        onInput={(event) => onText(event.currentTarget.value)}
        onKeyDown={sendOnEnter}
        onPaste={(event) => event.clipboardData?.getData('text') || attach(event, event.clipboardData?.files)}
      />
      <div class="row">
        <FileButton multiple onFiles={attach}>
          Attach
        </FileButton>
        {agent.card.skills.length > 1 && !openTask && (
          <select aria-label="Skill" value={skill} onChange={(event) => onSkill(event.currentTarget.value)}>
            <option value="">Any skill</option>
            {agent.card.skills.map(({ id, name }) => (
              <option key={id} value={id}>
                {name}
              </option>
            ))}
          </select>
        )}
        {files.map((file, index) => (
          <Button
            key={index}
            class="tag clip"
            aria-label={`Remove ${file.name}`}
            onClick={() => setFiles(files.toSpliced(index, 1))}
          >
            {file.name} ✕
          </Button>
        ))}
        <span class="grow" />
        {(busy || openTask) && (
          <Button onClick={() => conversation.cancel().then(() => input.current?.focus())}>
            {openTask ? 'Cancel task' : 'Stop waiting'}
          </Button>
        )}
        <button type="submit" class="primary" disabled={busy}>
          {isAsked ? 'Answer' : 'Send'}
        </button>
      </div>
    </form>
  );
}

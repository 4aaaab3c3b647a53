import type { RefObject } from 'preact';
import { isInterrupted } from '../../../protocol/task-state.ts';
import type { Task } from '../../../protocol/types.ts';
import { Button, FileButton } from '../ui/buttons.tsx';
import { formatBytes } from '../ui/format.ts';
import { ErrorNotice } from '../ui/notices.tsx';
import type { Conversation } from './conversation.ts';
import { DataInput, formFor, toggleJson } from './data-input.tsx';
import type { Draft } from './draft.ts';
import type { Talks } from './talks.ts';

/** Safari ends a composition before the Enter that confirmed it, and marks that key only by its code. */
const COMPOSING_KEY_CODE = 229;

interface Props {
  talks: Talks;
  conversation: Conversation;
  /** The unfinished task that the message would go to. */
  task: Task | undefined;
  /** Set until that task is known. A message is refused then, as one that waited could answer an unseen question. */
  isLoading: boolean;
  input: RefObject<HTMLTextAreaElement | null>;
}

function Attachment({ draft, file }: { draft: Draft; file: File }) {
  const share = draft.progress.get(file);
  return (
    <li class="line">
      <bdi class="clip">{file.name}</bdi>
      <span class="muted">{formatBytes(file.size)}</span>
      {share !== undefined && <progress aria-label={`Uploading ${file.name}`} value={share} />}
      <Button
        class="quiet"
        aria-label={`Remove ${file.name}`}
        disabled={draft.sending !== undefined}
        onClick={() => draft.attempt(() => draft.files.splice(draft.files.indexOf(file), 1))}
      >
        ✕
      </Button>
    </li>
  );
}

export function Composer({ talks: { agent, draft }, conversation, task, isLoading, input }: Props) {
  const { card } = agent;
  const { sending, written } = draft;
  const form = formFor(card, written.skill, task);
  const isAsked = task !== undefined && isInterrupted(task.status.state);
  const hint = isAsked ? 'Answer the question' : `Write to ${task ? 'the running task' : card.name}`;
  const send = () =>
    draft.attempt(() => {
      if (isLoading) throw new Error('The conversation had not loaded yet, so the message was not sent');
      // The view is drawn a moment after the draft changes, so this reads the draft anew.
      return draft.send({ agent, conversation, task, form: formFor(card, written.skill, task) });
    });

  function attach(event: Event, given: FileList | null | undefined) {
    if (!given?.length) return;
    event.preventDefault();
    const files = [...draft.files, ...given];
    void draft.attempt(() => {
      agent.checkFiles(files);
      draft.files = files;
    });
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
      <ErrorNotice error={draft.error} />
      <DataInput draft={draft} form={form} />
      <textarea
        ref={input}
        rows={form ? 1 : 2}
        class="message"
        aria-label="Message"
        placeholder={isLoading ? 'Loading the conversation' : hint}
        value={written.text}
        onInput={(event) => draft.write({ text: event.currentTarget.value })}
        onKeyDown={sendOnEnter}
        onPaste={(event) => event.clipboardData?.getData('text') || attach(event, event.clipboardData?.files)}
      />
      {draft.files.length > 0 && (
        <ul class="attachments bare-list" aria-label="Attachments">
          {draft.files.map((file, index) => (
            <Attachment key={index} draft={draft} file={file} />
          ))}
        </ul>
      )}
      <div class="row">
        <FileButton multiple onFiles={attach}>
          Attach
        </FileButton>
        <Button
          aria-pressed={written.json !== undefined}
          onClick={() => draft.attempt(() => toggleJson(draft, form))}
        >
          JSON
        </Button>
        {card.skills.length > 1 && !task && (
          <select
            aria-label="Skill"
            value={written.skill}
            onChange={(event) => draft.write({ skill: event.currentTarget.value })}
          >
            <option value="">Any skill</option>
            {card.skills.map(({ id, name }) => (
              <option key={id} value={id}>
                {name}
              </option>
            ))}
          </select>
        )}
        <span class="actions row grow">
          {sending && <Button onClick={() => sending.abort()}>Stop waiting</Button>}
          {task && !sending && (
            <Button
              onClick={() =>
                draft.attempt(() => conversation.cancel(task.id)).then(() => input.current?.focus())
              }
            >
              Cancel task
            </Button>
          )}
          <button type="submit" class="primary" disabled={isLoading || sending !== undefined}>
            {isAsked ? 'Answer' : 'Send'}
          </button>
        </span>
      </div>
    </form>
  );
}

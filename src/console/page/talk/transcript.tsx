import { isInterrupted, isSettled } from '../../../protocol/task-state.ts';
import { ArtifactView, Parts } from '../content/parts.tsx';
import { StateBadge, toneOf } from '../ui/badge.tsx';
import { Button } from '../ui/buttons.tsx';
import { useStickToEnd } from '../ui/hooks.ts';
import { Empty, ErrorNotice } from '../ui/notices.tsx';
import { taskLink } from '../ui/route.ts';
import type { Conversation, Entry } from './conversation.ts';

function EntryView({ entry }: { entry: Entry }) {
  if (entry.kind === 'error') return <ErrorNotice error={entry.error} />;
  if (entry.kind === 'artifact') {
    const artifact = entry.fold.artifact(entry.artifactId);
    return artifact ? <ArtifactView artifact={artifact} /> : null;
  }
  if (entry.kind === 'end') {
    return (
      <p class="outcome line">
        <StateBadge state={entry.state} /> <a href={taskLink(entry.taskId)}>Timeline</a>
      </p>
    );
  }
  const { message, state } = entry;
  const isMine = message.role === 'ROLE_USER';
  const look = isMine
    ? 'said panel mine'
    : state === 'TASK_STATE_WORKING'
      ? 'progress muted'
      : `said panel ${toneOf(state ?? 0)}`;
  return (
    <div class={look}>
      <span class="unseen">{isMine ? 'You:' : 'Agent:'}</span>
      <Parts parts={message.parts} verbatim={isMine} />
    </div>
  );
}

export function Transcript({ conversation }: { conversation: Conversation }) {
  const { entries, events, openTask, busy } = conversation;
  const box = useStickToEnd<HTMLDivElement>(events.findLast(({ sent }) => sent));
  const state = openTask?.status.state ?? 'TASK_STATE_SUBMITTED';
  return (
    <div class="transcript column scroll" ref={box} role="log" aria-label="Conversation" aria-busy={busy}>
      {entries.length === 0 && (
        <Empty title="Start a conversation">Enter sends, and Shift+Enter makes a new line.</Empty>
      )}
      {entries.map((entry, index) => (
        <EntryView key={index} entry={entry} />
      ))}
      {(busy || openTask) && (
        <p class="outcome line">
          <StateBadge state={busy && isInterrupted(state) ? 'TASK_STATE_SUBMITTED' : state} />
          {openTask && <a href={taskLink(openTask.id)}>Timeline</a>}
          {openTask && !busy && !isSettled(state) && (
            <Button onClick={() => conversation.resume(openTask)}>Reconnect</Button>
          )}
        </p>
      )}
    </div>
  );
}

import { Fragment } from 'preact';
import { useMemo } from 'preact/hooks';
import { hasReason, isRetryable, messageOf } from '../../../protocol/errors.ts';
import { artifactKey } from '../../../protocol/task-fold.ts';
import type { Message, TaskState } from '../../../protocol/types.ts';
import { ArtifactView, Parts } from '../content/parts.tsx';
import type { TaskRecord } from '../records/task-record.ts';
import { Badge, StateBadge, toneOf } from '../ui/badge.tsx';
import { QuietButton } from '../ui/buttons.tsx';
import { useStickToEnd } from '../ui/hooks.ts';
import { Empty, ErrorNotice } from '../ui/notices.tsx';
import { linkWith, taskLink } from '../ui/route.ts';
import type { Conversation } from './conversation.ts';
import type { Draft } from './draft.ts';
import { entriesOf } from './entries.ts';

export function MessageView({ message, state }: { message: Message; state?: TaskState }) {
  const isCallers = message.role === 'ROLE_USER';
  const agents = state === 'TASK_STATE_WORKING' ? 'progress muted' : `said panel ${toneOf(state ?? 0)}`;
  return (
    <div class={isCallers ? 'said panel mine' : agents}>
      <span class="unseen">{isCallers ? 'Caller:' : 'Agent:'}</span>
      <Parts parts={message.parts} verbatim={isCallers} />
    </div>
  );
}

/** A state that cannot be confirmed is not shown as if it were current. */
function Outcome({ record: { id, task, error, isFinal }, isOpen }: { record: TaskRecord; isOpen: boolean }) {
  if (hasReason(error, 'TASK_NOT_FOUND'))
    return <ErrorNotice error={new Error(`The agent has no task ${id}, or no longer has it`)} />;
  return (
    <p class="outcome row">
      {isRetryable(error) ? (
        <Badge tone="wait">reconnecting</Badge>
      ) : (
        task && <StateBadge state={task.status.state} />
      )}
      <a href={taskLink(id)}>Timeline</a>
      {task && !isFinal && !isOpen && <a href={linkWith({ task: id })}>Continue this task</a>}
      {error !== undefined && (
        <span class={isRetryable(error) ? 'muted' : 'problem'}>{messageOf(error)}</span>
      )}
    </p>
  );
}

function TaskEntries({ record, isOpen }: { record: TaskRecord; isOpen: boolean }) {
  const { events, error, task } = record;
  const entries = useMemo(() => {
    const artifacts = new Map(task?.artifacts?.map((artifact) => [artifactKey(artifact), artifact]));
    return entriesOf(events).map((entry, index) => {
      if ('message' in entry) return <MessageView key={index} {...entry} />;
      const artifact = artifacts.get(entry.artifactKey);
      return artifact && <ArtifactView key={index} artifact={artifact} />;
    });
  }, [record, events.length]);
  return (
    <>
      {entries}
      {(task || error !== undefined) && <Outcome record={record} isOpen={isOpen} />}
    </>
  );
}

interface Props {
  conversation: Conversation;
  draft: Draft;
  openTaskId: string | undefined;
}

export function Transcript({ conversation, draft, openTaskId }: Props) {
  const { records, replies, contextId, isLoaded, earlierToken } = conversation;
  const box = useStickToEnd<HTMLDivElement>(`${draft.sent} ${contextId}`);
  const isEmpty = records.length + replies.length === 0 && !draft.sending;
  const repliesAfter = (id: string | undefined) =>
    replies
      .filter(({ after }) => (records.some((record) => record.id === after) ? after : undefined) === id)
      .flatMap(({ messages }) => messages)
      .map((message, index) => <MessageView key={index} message={message} />);
  const isBusy = !!draft.sending || records.some(({ task }) => task?.status.state === 'TASK_STATE_WORKING');
  return (
    <div class="transcript column scroll" ref={box} role="log" aria-label="Conversation" aria-busy={isBusy}>
      {isEmpty && contextId === undefined && (
        <Empty title="Start a conversation">Enter sends, and Shift+Enter makes a new line.</Empty>
      )}
      {isEmpty && contextId !== undefined && isLoaded && (
        <Empty title="Nothing here">The agent shows you no task of this conversation.</Empty>
      )}
      {earlierToken && (
        <QuietButton onClick={() => conversation.list(earlierToken)}>Show earlier tasks</QuietButton>
      )}
      {repliesAfter(undefined)}
      {records.map((record) => (
        <Fragment key={record.id}>
          <TaskEntries record={record} isOpen={record.id === openTaskId} />
          {repliesAfter(record.id)}
        </Fragment>
      ))}
      {conversation.error !== undefined && !records.some(({ error }) => error) && (
        <p class="outcome row">
          <Badge tone="wait">reconnecting</Badge> <span class="muted">{messageOf(conversation.error)}</span>
        </p>
      )}
      {draft.sending && (
        <p class="outcome row">
          <Badge tone="busy">sending</Badge>
        </p>
      )}
    </div>
  );
}

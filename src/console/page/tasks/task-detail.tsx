import type { ComponentChildren } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';
import { artifactKey } from '../../../protocol/task-fold.ts';
import { isTerminal } from '../../../protocol/task-state.ts';
import type { Task } from '../../../protocol/types.ts';
import { RETRY_OF } from '../../../runtime/driver.ts';
import { openingText } from '../../api/types.ts';
import { EventList } from '../content/events.tsx';
import { ArtifactView } from '../content/parts.tsx';
import { LoggedTask } from '../records/logged-task.ts';
import type { TaskRecord } from '../records/task-record.ts';
import { MessageView } from '../talk/transcript.tsx';
import { Badge, StateBadge } from '../ui/badge.tsx';
import { Disclosure } from '../ui/disclosure.tsx';
import { formatTokens, pluralize } from '../ui/format.ts';
import { useModel } from '../ui/model.ts';
import { ErrorNotice } from '../ui/notices.tsx';
import { linkWith } from '../ui/route.ts';
import { Failure, Hold, OpenWaits } from './diagnosis.tsx';
import { spansOf } from './spans.ts';
import { TaskActions } from './task-actions.tsx';
import type { TaskViewProps } from './task-list.tsx';
import { Timeline } from './timeline.tsx';

function Facts({ task, record: { owner, details } }: { task: Task; record: TaskRecord }) {
  const link = (id: unknown) => typeof id === 'string' && <a href={linkWith({ id })}>{id}</a>;
  const facts: Record<string, ComponentChildren> = {
    Task: task.id,
    Context: task.contextId,
    Agent: owner?.agent,
    Caller: owner?.caller,
    Tenant: owner?.tenant,
    'Retry of': link(task.metadata?.[RETRY_OF]),
    'Retried as': link(details?.retriedAs),
    Usage: details?.tokens && formatTokens(details.tokens),
  };
  return (
    <dl class="ids wrap">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt class="muted">{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function TaskDetail({ viewer, talks, taskId }: TaskViewProps & { taskId: string }) {
  const { isRemote, entry, server } = talks.agent;
  const record = useMemo(
    () => (isRemote ? talks.recordOf(taskId) : new LoggedTask(server, taskId, { details: true })),
    [taskId],
  );
  useModel(record);
  useEffect(() => {
    const controller = new AbortController();
    void record.follow(controller.signal);
    return () => controller.abort();
  }, [record]);

  const { task, owner, events, details, now = Date.now() } = record;
  if (!task) return <ErrorNotice error={record.error} />;
  const { state } = task.status;
  const history = task.history ?? [];
  const timings = isTerminal(state) ? [] : (details?.timings ?? []);
  const hold = timings.find(({ kind }) => kind === 'hold');
  const own = owner ? (owner.isViewer ? viewer.findEntry(owner) : undefined) : entry;

  return (
    <>
      <header class="row">
        <h2 class="clip">{openingText(task) ?? 'Task'}</h2>
        {hold ? <Badge tone="bad">on hold</Badge> : <StateBadge state={state} />}
        <span class="grow" />
        <TaskActions viewer={viewer} record={record} task={task} own={own} />
      </header>
      <ErrorNotice error={record.error} />
      {(state === 'TASK_STATE_FAILED' || state === 'TASK_STATE_REJECTED') && (
        <Failure task={task} details={details} />
      )}
      {hold ? <Hold hold={hold} version={details?.version} /> : <OpenWaits timings={timings} now={now} />}
      <Facts task={task} record={record} />
      <Timeline spans={spansOf(events, details, now)} />
      {isRemote && (
        <p class="muted">
          A2A gives only a task's present state, so the timeline has what this tab has seen.
        </p>
      )}
      {task.artifacts?.map((artifact) => (
        <ArtifactView key={artifactKey(artifact)} artifact={artifact} />
      ))}
      <div class="panel">
        <Disclosure summary={pluralize(history.length, 'message')}>
          {() => (
            <div class="transcript column scroll">
              {history.map((message, index) => (
                <MessageView key={index} message={message} />
              ))}
            </div>
          )}
        </Disclosure>
        <Disclosure summary={pluralize(events.length, 'raw event')}>
          {() => <EventList events={events} />}
        </Disclosure>
      </div>
    </>
  );
}

import { useEffect, useMemo, useState } from 'preact/hooks';
import { isTerminal } from '../../../protocol/task-state.ts';
import { openingText } from '../../api/types.ts';
import { EventList } from '../content/events.tsx';
import { ArtifactView, Parts } from '../content/parts.tsx';
import { StateBadge } from '../ui/badge.tsx';
import { Button } from '../ui/buttons.tsx';
import { Disclosure } from '../ui/disclosure.tsx';
import { pluralize } from '../ui/format.ts';
import { useModel } from '../ui/model.ts';
import { ErrorNotice } from '../ui/notices.tsx';
import { spansOf } from './spans.ts';
import type { TaskViewProps } from './task-list.tsx';
import { TaskRecord } from './task-record.ts';
import { Timeline } from './timeline.tsx';

export function TaskDetail({ server, session, conversation, taskId }: TaskViewProps & { taskId: string }) {
  const record = useMemo(() => new TaskRecord(taskId), [taskId]);
  useModel(record);
  useEffect(() => {
    const controller = new AbortController();
    void (session.remote
      ? record.watch(conversation, controller.signal)
      : record.readLog(server, controller.signal));
    return () => controller.abort();
  }, [record]);
  const [actionError, setActionError] = useState<unknown>();

  const { task, owner, events, marks, now = Date.now() } = record;
  if (!task) return <ErrorNotice error={record.error} />;
  const { entry, client } = conversation.agent;
  const isMine = !owner || (owner.isViewer && owner.agent === entry.id && owner.tenant === entry.tenant);
  const facts = {
    Task: task.id,
    Context: task.contextId,
    Agent: owner?.agent,
    Caller: owner?.caller,
    Tenant: owner?.tenant,
  };
  const history = task.history ?? [];

  return (
    <>
      <header class="row">
        <h2 class="clip">{openingText(task) ?? 'Task'}</h2>
        <StateBadge state={task.status.state} />
        <span class="grow" />
        {isMine && !isTerminal(task.status.state) && (
          <Button
            onClick={({ currentTarget }) => {
              // The button is about to be removed, so the focus moves to the section.
              currentTarget.closest('section')?.focus();
              client.cancelTask(taskId).catch(setActionError);
            }}
          >
            Cancel task
          </Button>
        )}
        {isMine && (
          <Button
            onClick={() => {
              conversation.resume(task);
              location.hash = '#/talk';
            }}
          >
            Continue in Talk
          </Button>
        )}
      </header>
      <ErrorNotice error={actionError ?? record.error} />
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
      <Timeline spans={spansOf(events, marks, now)} />
      {session.remote && (
        <p class="muted">
          A2A gives only a task's present state, so the timeline has what this page has seen.
        </p>
      )}
      {task.artifacts?.map((artifact) => (
        <ArtifactView key={artifact.artifactId} artifact={artifact} />
      ))}
      <div class="panel">
        <Disclosure summary={pluralize(history.length, 'message')}>
          {() => (
            <div class="transcript column scroll">
              {history.map(({ role, parts }, index) => (
                <div key={index} class={role === 'ROLE_USER' ? 'said panel mine' : 'said panel'}>
                  <Parts parts={parts} verbatim={role === 'ROLE_USER'} />
                </div>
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

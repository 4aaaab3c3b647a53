import { useState } from 'preact/hooks';
import { describeState, TASK_STATES } from '../../../protocol/task-state.ts';
import type { TaskState } from '../../../protocol/types.ts';
import type { TaskRow } from '../../api/types.ts';
import { API, type Viewer } from '../server.ts';
import type { Conversation } from '../talk/conversation.ts';
import { StateBadge } from '../ui/badge.tsx';
import { QuietButton } from '../ui/buttons.tsx';
import { formatTime } from '../ui/format.ts';
import { useLoaded } from '../ui/hooks.ts';
import { Empty, ErrorNotice } from '../ui/notices.tsx';
import { taskLink } from '../ui/route.ts';
import { type Listing, listOwnTasks, type TaskFilter } from './list-tasks.ts';

export interface TaskViewProps extends Viewer {
  conversation: Conversation;
  taskId: string | undefined;
}

function Row({ row, isOpen }: { row: TaskRow; isOpen: boolean }) {
  const { id, text, state, statusAt, caller, tenant, agent } = row;
  return (
    <a href={taskLink(id)} aria-current={isOpen}>
      <bdi class="clip">{text || id}</bdi>
      <StateBadge state={state} />
      <span class="muted clip">{[caller, tenant, agent].filter(Boolean).join(' · ') || id}</span>
      <span class="muted">{statusAt && formatTime(statusAt)}</span>
    </a>
  );
}

export function TaskList({ server, session, conversation, taskId }: TaskViewProps) {
  const { operate } = session.may;
  const [filter, setFilter] = useState<TaskFilter>({});
  const [pages, setPages] = useState<string[]>([]);
  const query = { ...filter, after: pages.at(-1) };
  // A listing by plain A2A is a call like any other, and counts against the caller's rate.
  const { value, error } = useLoaded<Listing>(
    (signal) =>
      operate ? server.get(`${API}/tasks`, query, signal) : listOwnTasks(conversation, query, signal),
    [JSON.stringify(query)],
    operate ? 1500 : 4000,
  );
  const narrow =
    (name: keyof TaskFilter) =>
    ({ currentTarget }: { currentTarget: { value: string } }) => {
      setFilter((last) => ({ ...last, [name]: currentTarget.value.trim() || undefined }));
      setPages([]);
    };
  const countOf = (state?: TaskState) => {
    const found = value?.counts?.filter((one) => state === undefined || one.state === state);
    return found ? ` (${found.reduce((sum, { count }) => sum + count, 0).toLocaleString()})` : '';
  };
  const agentIds = [...new Set(session.agents.map(({ id }) => id))];
  const next = value?.next;

  return (
    <section class="task-list column" aria-label="Task list">
      <search class="filters wrap">
        <select aria-label="State" onChange={narrow('state')}>
          <option value="">Any state{countOf()}</option>
          {TASK_STATES.slice(1).map((state) => (
            <option key={state} value={state}>
              {describeState(state) + countOf(state)}
            </option>
          ))}
        </select>
        <input
          type="search"
          aria-label="Task or context id"
          placeholder="Task or context id"
          onInput={narrow('id')}
        />
        {operate && agentIds.length > 1 && (
          <select aria-label="Tasks of agent" onChange={narrow('agent')}>
            <option value="">Any agent</option>
            {agentIds.map((id) => (
              <option key={id} value={id}>
                {id}
              </option>
            ))}
          </select>
        )}
        {operate && (
          <input type="search" aria-label="Caller id" placeholder="Caller id" onInput={narrow('callerId')} />
        )}
      </search>
      <ErrorNotice error={error} />
      {value?.onlyOfThisPage && (
        <p class="remark">This agent cannot list tasks. These are the ones from this page.</p>
      )}
      <div class="scroll">
        <ul class="bare-list">
          {value?.tasks.map((row) => (
            <li key={row.id}>
              <Row row={row} isOpen={row.id === taskId} />
            </li>
          ))}
        </ul>
        {value?.tasks.length === 0 && <Empty title="No tasks">One that matches will appear here.</Empty>}
      </div>
      <footer class="bar row">
        <span class="muted">{operate ? "Every caller's tasks" : 'Your tasks'}, latest change first</span>
        <span class="grow" />
        <QuietButton disabled={pages.length === 0} onClick={() => setPages(pages.slice(0, -1))}>
          Newer
        </QuietButton>
        <QuietButton disabled={!next} onClick={() => next && setPages([...pages, next])}>
          Older
        </QuietButton>
      </footer>
    </section>
  );
}

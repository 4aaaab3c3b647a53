import { WAIT_KINDS } from '../../../agent/journal/waiting-for.ts';
import { describeState, TASK_STATES } from '../../../protocol/task-state.ts';
import type { TaskState } from '../../../protocol/types.ts';
import type { TaskRow } from '../../api/types.ts';
import { API } from '../server.ts';
import type { Talks } from '../talk/talks.ts';
import { Badge, StateBadge } from '../ui/badge.tsx';
import { SelectFilter, TextFilter } from '../ui/filters.tsx';
import { formatTime } from '../ui/format.ts';
import { useLoaded } from '../ui/hooks.ts';
import { Empty, ErrorNotice } from '../ui/notices.tsx';
import { Pager } from '../ui/pager.tsx';
import { linkWith, type Params } from '../ui/route.ts';
import type { Viewer } from '../viewer.ts';
import { type Listing, listOwnTasks } from './list-tasks.ts';

export interface TaskViewProps {
  viewer: Viewer;
  talks: Talks;
  params: Params;
}

const WAIT_LABELS: Record<(typeof WAIT_KINDS)[number], string> = {
  question: 'Waits for an answer',
  authorization: 'Waits for authorization',
  sleep: 'Sleeps',
  event: 'Waits for an event',
  message: 'Waits for a message',
  delegation: 'Waits for another agent',
  hold: 'On hold',
  worker: 'Waits for a worker',
};

function Row({ row, isOpen }: { row: TaskRow; isOpen: boolean }) {
  const { id, text, state, statusAt, caller, tenant, agent, waits = [] } = row;
  const [wait] = waits;
  return (
    <a href={linkWith({ id })} data-id={id} aria-current={isOpen}>
      <bdi class="clip">{text || id}</bdi>
      {wait?.kind === 'hold' ? <Badge tone="bad">on hold</Badge> : <StateBadge state={state} />}
      <span class="muted clip">{[caller, tenant, agent].filter(Boolean).join(' · ') || id}</span>
      <span class="muted">{statusAt && formatTime(statusAt)}</span>
      {wait && (
        <span class="muted clip waits">
          {[WAIT_LABELS[wait.kind], wait.name].filter(Boolean).join(': ')}
          {wait.until !== undefined && `, until ${formatTime(wait.until)}`}
          {waits.length > 1 && `, and ${waits.length - 1} more`}
        </span>
      )}
    </a>
  );
}

function Filters({
  viewer: { session },
  params,
  counts,
}: Omit<TaskViewProps, 'talks'> & Pick<Listing, 'counts'>) {
  const { operate } = session.may;
  const countOf = (state?: TaskState) => {
    const found = counts?.filter((one) => state === undefined || one.state === state);
    return found ? ` (${found.reduce((sum, { count }) => sum + count, 0).toLocaleString()})` : '';
  };
  const states = TASK_STATES.slice(1).map((state): [string, string] => [
    state,
    describeState(state) + countOf(state),
  ]);
  const agents = [...new Set(session.agents.map(({ id }) => id))].map((id): [string, string] => [id, id]);
  return (
    <search class="filters wrap">
      <TextFilter
        name="search"
        label="Search"
        placeholder="Search by text, id or reference"
        params={params}
      />
      <SelectFilter
        name="state"
        label="State"
        params={params}
        options={[['', `Any state${countOf()}`], ...states]}
      />
      {operate && (
        <>
          <SelectFilter
            name="waits"
            label="Waiting for"
            params={params}
            options={[
              ['', 'Waiting or not'],
              ...WAIT_KINDS.map((kind): [string, string] => [kind, WAIT_LABELS[kind]]),
            ]}
          />
          <TextFilter name="caller" label="Caller id" params={params} />
          {agents.length > 1 && (
            <SelectFilter
              name="of"
              label="Tasks of agent"
              params={params}
              options={[['', 'Any agent'], ...agents]}
            />
          )}
        </>
      )}
    </search>
  );
}

export function TaskList({ viewer, talks, params }: TaskViewProps) {
  const { server, session } = viewer;
  const { operate } = session.may;
  const { state, search, after, caller: callerId, of: agent, waits: waitingFor } = params;
  const query = { state, search, after, callerId, agent, waitingFor };
  // A search reads many tasks. A listing by plain A2A is a call like any other, and counts against the caller's rate.
  const everyMs = search || waitingFor ? 10_000 : operate ? 1500 : 4000;
  const { value, error } = useLoaded<Listing>(
    (signal) => (operate ? server.get(`${API}/tasks`, query, signal) : listOwnTasks(talks, query, signal)),
    [JSON.stringify(query)],
    everyMs,
  );

  return (
    <section class="task-list column" aria-label="Task list">
      <Filters viewer={viewer} params={params} counts={value?.counts} />
      <ErrorNotice error={error} />
      {value?.onlyOfThisTab && (
        <p class="remark">This agent cannot list tasks. These are the ones from this tab.</p>
      )}
      <div class="scroll">
        <ul class="bare-list">
          {value?.tasks.map((row) => (
            <li key={row.id}>
              <Row row={row} isOpen={row.id === params.id} />
            </li>
          ))}
        </ul>
        {value?.searchedTo !== undefined && (
          <p class="remark">
            This search went back to {formatTime(value.searchedTo)}. Older goes on from there.
          </p>
        )}
        {value?.tasks.length === 0 && !value.next && (
          <Empty title="No tasks">One that matches will appear here.</Empty>
        )}
      </div>
      <footer class="bar row">
        <span class="muted grow">{operate ? "Every caller's" : 'Yours'}, latest change first</span>
        <Pager after={after} next={value?.next} />
      </footer>
    </section>
  );
}

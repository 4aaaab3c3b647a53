import { type ErrorReason, hasReason } from '../../../protocol/errors.ts';
import type { Task, TaskState } from '../../../protocol/types.ts';
import { beginsAnId, isInMessage, searchTermOf } from '../../api/search.ts';
import { openingText, type TaskRow, type TaskRows } from '../../api/types.ts';
import type { Talks } from '../talk/talks.ts';
import { timeOf } from '../ui/format.ts';

const PAGE_SIZE = 25;

/** A2A has no search, so the page reads so many tasks for one, and looks through them itself. */
const SEARCHED_PAGES = 5;
const SEARCHED_PAGE_SIZE = 100;

/** A row shows the first message, but A2A can only ask for the latest ones. */
const HISTORY_LENGTH = 9;

export interface Listing extends TaskRows {
  /** The agent cannot list tasks. */
  onlyOfThisTab?: boolean;
}

function rowOf(task: Task): TaskRow {
  return {
    id: task.id,
    state: task.status.state,
    statusAt: timeOf(task.status.timestamp),
    text: openingText(task),
  };
}

function ignoreReasons(...reasons: ErrorReason[]) {
  return (error: unknown) => (hasReason(error, ...reasons) ? undefined : Promise.reject(error));
}

/** The caller's own tasks at one agent, by plain A2A. */
export async function listOwnTasks(
  { agent: { client }, records }: Talks,
  { state, search, after }: { state?: string; search?: string; after?: string },
  signal: AbortSignal,
): Promise<Listing> {
  const term = search && searchTermOf(search);
  const inState = (task: Task) => state === undefined || task.status.state === state;
  const matches = (task: Task) =>
    !term ||
    beginsAnId(term, task) ||
    [...(task.history ?? []), task.status.message].some((one) => isInMessage(term, one));
  const query = {
    status: state as TaskState,
    pageSize: term ? SEARCHED_PAGE_SIZE : PAGE_SIZE,
    historyLength: HISTORY_LENGTH,
    signal,
  };
  let page = await client
    .listTasks({ ...query, pageToken: after })
    .catch(ignoreReasons('UNSUPPORTED_OPERATION', 'METHOD_NOT_FOUND', 'VERSION_NOT_SUPPORTED'));
  const seen = page?.tasks ?? [...records.values()].flatMap(({ task }) => task ?? []).reverse();
  const found = seen.filter((task) => inState(task) && matches(task));
  if (term && !after && found.length === 0) {
    const unknown = ignoreReasons('TASK_NOT_FOUND', 'INVALID_PARAMS', 'PERMISSION_DENIED');
    const named = await client.getTask(term, { signal }).catch(unknown);
    if (named && inState(named)) return { tasks: [rowOf(named)] };
    const inContext = page && (await client.listTasks({ ...query, contextId: term }).catch(unknown));
    if (inContext?.tasks.some(matches)) return { tasks: inContext.tasks.map(rowOf) };
  }
  for (
    let pages = 1;
    term && page?.nextPageToken && pages < SEARCHED_PAGES && found.length < PAGE_SIZE;
    pages++
  ) {
    page = await client.listTasks({ ...query, pageToken: page.nextPageToken });
    found.push(...page.tasks.filter(matches));
  }
  const next = page?.nextPageToken || undefined;
  const searchedTo = term && next ? timeOf(page?.tasks.at(-1)?.status.timestamp) : undefined;
  return { tasks: found.map(rowOf), next, searchedTo, onlyOfThisTab: !page };
}

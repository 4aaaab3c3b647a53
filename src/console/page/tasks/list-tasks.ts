import { type ErrorReason, hasReason } from '../../../protocol/errors.ts';
import type { Task, TaskState } from '../../../protocol/types.ts';
import { openingText, type TaskRow, type TaskRows } from '../../api/types.ts';
import type { Conversation } from '../talk/conversation.ts';
import { timeOf } from '../ui/format.ts';

const PAGE_SIZE = 25;

/** A row shows the first message, but A2A can only ask for the latest ones. */
const HISTORY_LENGTH = 9;

export interface TaskFilter {
  state?: TaskState;
  /** The id of a task or of a context. */
  id?: string;
  agent?: string;
  callerId?: string;
  after?: string;
}

export interface Listing extends TaskRows {
  /** The agent cannot list tasks. */
  onlyOfThisPage?: boolean;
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
  conversation: Conversation,
  { state, id, after }: TaskFilter,
  signal: AbortSignal,
): Promise<Listing> {
  const { client } = conversation.agent;
  const inState = (task: Task) => state === undefined || task.status.state === state;
  const page = await client
    .listTasks({
      status: state,
      contextId: id,
      pageToken: after,
      pageSize: PAGE_SIZE,
      historyLength: HISTORY_LENGTH,
      signal,
    })
    .catch(ignoreReasons('UNSUPPORTED_OPERATION', 'METHOD_NOT_FOUND', 'VERSION_NOT_SUPPORTED'));
  if (!page) {
    const known = [...conversation.tasks.values()].map(({ fold }) => fold.task).reverse();
    const wanted = known.filter((task) => inState(task) && (!id || task.id === id || task.contextId === id));
    return { tasks: wanted.map(rowOf), onlyOfThisPage: true };
  }
  if (page.tasks.length > 0 || !id)
    return { tasks: page.tasks.map(rowOf), next: page.nextPageToken || undefined };
  const task = await client.getTask(id, { signal }).catch(ignoreReasons('TASK_NOT_FOUND', 'INVALID_PARAMS'));
  return { tasks: task && inState(task) ? [rowOf(task)] : [] };
}

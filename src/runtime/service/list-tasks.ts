import * as z from 'zod';
import { invalidParams } from '../../protocol/errors.ts';
import type { ListTasksRequest, ListTasksResponse, Part, Task } from '../../protocol/types.ts';
import type { ListPosition, Scope, TaskQuery, TaskStore } from '../../store/task-store.ts';

const DEFAULT_PAGE_SIZE = 50;
const MAX_PAGE_BYTES = 16 * 1024 * 1024;
/** With the rest of its page, this stays under what the client reads by default. */
const MAX_TASK_BYTES = 44 * 1024 * 1024;

const position = z.tuple([z.int(), z.string()]);

function readPageToken(token: string): ListPosition {
  try {
    return position.parse(JSON.parse(Buffer.from(token, 'base64url').toString()));
  } catch {
    throw invalidParams({ field: 'pageToken', description: 'is not a token from an earlier page' });
  }
}

const sizeOf = ({ parts }: { parts: Part[] }) =>
  parts.reduce((sum, { raw, text }) => sum + (raw ?? text ?? '').length, 0);

/** A task with many inline files would make its whole page unreadable, so it gets a shorter history. */
function withinLimit(task: Task): Task {
  const { history = [], artifacts = [] } = task;
  let room = artifacts.reduce((left, artifact) => left - sizeOf(artifact), MAX_TASK_BYTES);
  const lastLeftOut = history.findLastIndex((message) => {
    room -= sizeOf(message);
    return room < 0;
  });
  return lastLeftOut < 0 ? task : { ...task, history: history.slice(lastLeftOut + 1) };
}

export async function listTasks(
  store: TaskStore,
  scope: Scope & Pick<TaskQuery, 'begunOnly'>,
  request: ListTasksRequest,
): Promise<ListTasksResponse> {
  const { pageSize = DEFAULT_PAGE_SIZE, pageToken, statusTimestampAfter, includeArtifacts = false } = request;
  const { total, next, ...page } = await store.list({
    ...scope,
    contextId: request.contextId,
    state: request.status,
    statusSince: statusTimestampAfter === undefined ? undefined : Date.parse(statusTimestampAfter),
    after: pageToken === undefined ? undefined : readPageToken(pageToken),
    artifacts: includeArtifacts,
    historyLength: request.historyLength,
    limit: pageSize,
    maxBytes: MAX_PAGE_BYTES,
  });
  const tasks = page.tasks.map(withinLimit);
  return {
    tasks: includeArtifacts ? tasks.map((task) => ({ ...task, artifacts: task.artifacts ?? [] })) : tasks,
    nextPageToken: next ? Buffer.from(JSON.stringify(next)).toString('base64url') : '',
    pageSize,
    totalSize: total,
  };
}

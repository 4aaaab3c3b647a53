import * as z from 'zod';
import { invalidParams } from '../../protocol/errors.ts';
import type { ListTasksRequest, ListTasksResponse } from '../../protocol/types.ts';
import type { ListPosition, Scope, TaskQuery, TaskStore, TaskView } from '../../store/task-store.ts';

const DEFAULT_PAGE_SIZE = 50;
const MAX_PAGE_BYTES = 16 * 1024 * 1024;
/** A task with many inline files gets a shorter history, so that its page stays under what the client reads by default. */
const MAX_TASK_BYTES = 44 * 1024 * 1024;

const position = z.tuple([z.int(), z.string()]);

function readPageToken(token: string): ListPosition {
  try {
    return position.parse(JSON.parse(Buffer.from(token, 'base64url').toString()));
  } catch {
    throw invalidParams({ field: 'pageToken', description: 'is not a token from an earlier page' });
  }
}

export async function listTasks(
  store: TaskStore,
  scope: Scope & TaskView & Pick<TaskQuery, 'begunOnly'>,
  request: ListTasksRequest,
): Promise<ListTasksResponse> {
  const { pageSize = DEFAULT_PAGE_SIZE, pageToken, statusTimestampAfter, includeArtifacts = false } = request;
  const { tasks, total, next } = await store.list({
    ...scope,
    contextId: request.contextId,
    state: request.status,
    statusSince: statusTimestampAfter === undefined ? undefined : Date.parse(statusTimestampAfter),
    after: pageToken === undefined ? undefined : readPageToken(pageToken),
    artifacts: includeArtifacts,
    limit: pageSize,
    maxBytes: MAX_PAGE_BYTES,
    trimToBytes: MAX_TASK_BYTES,
  });
  return {
    tasks: includeArtifacts ? tasks.map((task) => ({ ...task, artifacts: task.artifacts ?? [] })) : tasks,
    nextPageToken: next ? Buffer.from(JSON.stringify(next)).toString('base64url') : '',
    pageSize,
    totalSize: total,
  };
}

import { randomUUID } from 'node:crypto';
import { timestampNow } from '../support/clock.ts';
import type { Message, Part, StreamResponse, TaskArtifactUpdateEvent, TaskState } from './types.ts';

export interface TaskIds {
  id: string;
  contextId: string;
}

export function agentMessage(ids: { id?: string; contextId: string }, parts: Part[]): Message {
  const task = ids.id === undefined ? undefined : { taskId: ids.id };
  return { messageId: randomUUID(), contextId: ids.contextId, ...task, role: 'ROLE_AGENT', parts };
}

export function statusEvent(task: TaskIds, state: TaskState, message?: Message): StreamResponse {
  const timestamp = timestampNow();
  const status = message ? { state, message, timestamp } : { state, timestamp };
  return { statusUpdate: { taskId: task.id, contextId: task.contextId, status } };
}

export function failureEvent(task: TaskIds, reason: string): StreamResponse {
  return statusEvent(task, 'TASK_STATE_FAILED', agentMessage(task, [{ text: reason }]));
}

export function artifactEvent(task: TaskIds, update: Omit<TaskArtifactUpdateEvent, 'taskId' | 'contextId'>) {
  return {
    artifactUpdate: { taskId: task.id, contextId: task.contextId, ...update },
  } satisfies StreamResponse;
}

import { randomFillSync, randomUUID } from 'node:crypto';
import { v7 } from 'uuid';
import type { Message, Part, StreamResponse, TaskState } from '../../protocol/types.ts';
import { timestampNow } from '../../support/clock.ts';

export interface TaskIds {
  id: string;
  contextId: string;
}

// Asking the system for random bytes costs as much for 4 KiB as for one id.
const entropy = Buffer.alloc(4096);
let used = entropy.length;
let [lastMs, count] = [0, 0];

/** Ids that are indexed are ordered by time, which keeps inserts at the end of the index. */
export function timeOrderedId(): string {
  if (used === entropy.length) {
    randomFillSync(entropy);
    used = 0;
  }
  const random = entropy.subarray(used, used + 16);
  const now = Date.now();
  used += 16;
  count = now > lastMs ? random.readUInt32BE() >>> 2 : count + 1;
  lastMs = Math.max(now, lastMs);
  return v7({ msecs: lastMs, seq: count, random });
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

/** The status of a task whose next turn has this lease: it runs at once, or waits in the queue. */
export function turnStatus(task: TaskIds, lease: { deferred?: boolean }): StreamResponse {
  return statusEvent(task, lease.deferred ? 'TASK_STATE_SUBMITTED' : 'TASK_STATE_WORKING');
}

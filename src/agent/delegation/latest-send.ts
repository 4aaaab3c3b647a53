/** What a delegation's record tells of the other agent's task. */
import { isTerminal } from '../../protocol/task-state.ts';
import type { SendMessageResponse, Task } from '../../protocol/types.ts';
import { type CallRecord, idempotencyKey, keyOf, type Send, stemOf } from '../journal/format.ts';

export const sendKeyOf = ({ key, name }: CallRecord) => keyOf(stemOf(key, 'step', `${name}: send`), 1);

export function endedWithoutResult({ task }: SendMessageResponse): boolean {
  return task !== undefined && isTerminal(task.status.state) && task.status.state !== 'TASK_STATE_COMPLETED';
}

/**
 * The message that may have begun the task which a delegation follows now. In a retry that is the inherited one, until its
 * task is known to be gone or to have no result. `keysFrom` is for a record that names no task for its keys.
 */
export function latestSend(record: CallRecord, keysFrom: string): Send {
  const { entry, children } = record;
  const own = {
    messageId: idempotencyKey(entry.keysFrom ?? keysFrom, sendKeyOf(record)),
    at: entry.from ?? 0,
  };
  let send: Send = entry.inherited ?? own;
  let isInherited = entry.inherited !== undefined;
  for (const { kind, name, entry: step } of children) {
    if (kind !== 'step' || !step.outcome || step.outcome.error) continue;
    const action = name.slice(`${record.name}: `.length);
    const { value } = step.outcome;
    if (action === 'send') isInherited = false;
    if (action === 'wait' || action === 'answer') send = { ...send, reply: { task: value as Task } };
    else if (action !== 'send' && action !== 'resume') continue;
    else if (value) send = { ...send, reply: value as SendMessageResponse };
    else if (send.reply) send = own;
    if (isInherited && send.reply && endedWithoutResult(send.reply)) send = own;
  }
  return send;
}

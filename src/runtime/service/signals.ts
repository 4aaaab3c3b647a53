/** What the application sends to a task, with no message from its caller. It goes to the task's retry, if there is one. */

import { setTimeout as sleep } from 'node:timers/promises';
import { A2AError, quote, taskNotFound } from '../../protocol/errors.ts';
import { statusEvent } from '../../protocol/events.ts';
import { withQuestions } from '../../protocol/log-event.ts';
import { describeState, isSettled } from '../../protocol/task-state.ts';
import { hash } from '../../support/hash.ts';
import { SIGNALS } from '../driver.ts';
import type { TaskLog } from '../log/task-log.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import { latestAttempt } from './operator.ts';

/** For how long a grant waits for a working task to reach its authorization, if it cannot be stored ahead. */
const GRANT_PATIENCE_MS = 10_000;
const GRANT_POLL_MS = 50;

type Schedulers = ReadonlyMap<string, Scheduler>;

/** Stores an event for `task.waitFor`. The agent need not be served by this process. */
export async function sendEvent(
  taskLog: TaskLog,
  schedulers: Schedulers,
  givenId: string,
  { name, value, key }: { name: string; value: unknown; key?: string },
): Promise<void> {
  const head = await latestAttempt(taskLog.store, givenId);
  if (!head) throw taskNotFound(givenId);
  const taskId = head.id;
  const scheduler = schedulers.get(head.agent);
  if (scheduler && !scheduler.driver.readsSignals)
    throw new A2AError('UNSUPPORTED_OPERATION', 'Only an agent with a run function can wait for events');
  const signal = {
    name: SIGNALS.event(name),
    key: key === undefined ? undefined : hash('sha256', JSON.stringify([name, key]), 'base64url'),
    value,
  };
  const { outcome } = await taskLog.append({ taskId, events: [], signal });
  if (outcome === 'refused')
    throw new A2AError('UNSUPPORTED_OPERATION', 'The task has ended, and takes no more events');
  if (outcome === 'committed') scheduler?.signaled(taskId);
}

/** Ends a wait for authorization (§7.6.1). */
export async function grantAuthorization(
  taskLog: TaskLog,
  schedulers: Schedulers,
  givenId: string,
  name: string,
  value: unknown,
): Promise<void> {
  for (const deadline = performance.now() + GRANT_PATIENCE_MS; ; ) {
    const head = await latestAttempt(taskLog.store, givenId);
    const scheduler = head && schedulers.get(head.agent);
    if (!scheduler) throw taskNotFound(givenId);
    const taskId = head.id;
    const grant = await scheduler.driver.grant?.(head, name);
    const outcome =
      grant &&
      (
        await taskLog.append({
          taskId,
          fence: head.fence,
          events:
            grant.input || grant.signal.key === head.question
              ? [withQuestions(statusEvent(head, 'TASK_STATE_WORKING'), { closed: grant.signal.key })]
              : [],
          signal: { ...grant.signal, value },
          lease: grant.input && { ttlMs: 0, deferred: true, input: grant.input },
        })
      ).outcome;
    if (outcome === 'committed') return scheduler.signaled(taskId);
    if (outcome === 'conflict' || (!grant && isSettled(head.state)) || performance.now() > deadline) {
      throw new A2AError(
        'UNSUPPORTED_OPERATION',
        `The task is not waiting for the authorization ${quote(name)}. It is ${describeState(head.state)}`,
      );
    }
    if (!grant) await sleep(GRANT_POLL_MS);
  }
}

/** What an operator may do to any caller's task. */
import { A2AError, taskNotFound } from '../../protocol/errors.ts';
import { agentMessage, statusEvent } from '../../protocol/events.ts';
import type { CallContext, Caller } from '../../protocol/service.ts';
import { parseOwner } from '../../protocol/service.ts';
import { describeState, isTerminal } from '../../protocol/task-state.ts';
import type { Message, Task } from '../../protocol/types.ts';
import { CURRENT_VERSION } from '../../protocol/version-names.ts';
import {
  findRetry,
  RETRY_KEY_PREFIX,
  readSnapshot,
  type TaskHead,
  type TaskStore,
} from '../../store/task-store.ts';
import { timestampNow } from '../../support/clock.ts';
import { timeOrderedId } from '../../support/ids.ts';
import { FAILURE_MEMO, type Failure, RETRY_OF, type TurnInput } from '../driver.ts';
import type { TaskLog } from '../log/task-log.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';

type Schedulers = ReadonlyMap<string, Scheduler>;

/** The task that carries on this one's work: itself, or the last of its retries. */
export async function latestAttempt(store: TaskStore, taskId: string): Promise<TaskHead | undefined> {
  const head = await store.head(taskId);
  const retry = head?.state === 'TASK_STATE_FAILED' && (await findRetry(store, taskId));
  return (retry && (await latestAttempt(store, retry))) || head;
}

export async function readFailure(store: TaskStore, taskId: string): Promise<Failure | undefined> {
  return (await store.memos(taskId, FAILURE_MEMO))[0]?.[1] as Failure | undefined;
}

/** What a task's owner tells of its caller. */
function inputOf({ owner }: TaskHead): TurnInput {
  const { caller: id, scheme, issuer, tenant } = parseOwner(owner);
  return { caller: { id, scheme, issuer, scopes: [], claims: {} }, tenant, extensions: [] };
}

/** Ends a task even if an agent elsewhere will not stop its part. The agent need not be served by this process. */
export async function cancelTask(
  taskLog: TaskLog,
  schedulers: Schedulers,
  id: string,
  reason: string | undefined,
): Promise<Task> {
  const head = await taskLog.store.head(id);
  if (!head) throw taskNotFound(id);
  const scheduler = schedulers.get(head.agent);
  if (!isTerminal(head.state)) {
    const { caller, tenant, extensions } = inputOf(head);
    const context: CallContext = {
      ...{ caller, tenant, extensions, version: CURRENT_VERSION, serverUrl: '' },
      ...{ resumeAfter: undefined, trace: undefined, signal: new AbortController().signal },
    };
    await scheduler?.driver
      .cancel?.(head, { id }, context)
      .catch((err) =>
        scheduler.services.log.warn({ err, taskId: id }, "could not stop a canceled task's work elsewhere"),
      );
    const message = reason ? agentMessage(head, [{ text: reason }]) : undefined;
    const { outcome } = await taskLog.append({
      taskId: id,
      events: [statusEvent(head, 'TASK_STATE_CANCELED', message)],
    });
    if (outcome === 'committed') scheduler?.ended(id, 'The task was canceled');
  }
  const { task } = await readSnapshot(taskLog.store, id, { artifacts: false, historyLength: 0 });
  if (task.status.state === 'TASK_STATE_CANCELED') return task;
  throw new A2AError(
    'TASK_NOT_CANCELABLE',
    `The task is ${describeState(task.status.state)} and cannot be canceled`,
  );
}

/** Throws if this server cannot retry the task. */
export function schedulerForRetry(
  schedulers: Schedulers,
  { agent, state }: Pick<TaskHead, 'agent' | 'state'>,
): Scheduler {
  const scheduler = schedulers.get(agent);
  const refuse = (why: string) => new A2AError('UNSUPPORTED_OPERATION', why);
  if (state !== 'TASK_STATE_FAILED')
    throw refuse(`The task is ${describeState(state)}, and only a failed one can be retried`);
  if (!scheduler?.driver.readsSignals)
    throw refuse(
      "Only a server that runs the task's agent can retry it, and only if that agent has a run function",
    );
  return scheduler;
}

/**
 * Queues a new task that goes on from a failed one. Its driver takes over the old task's work in its first turn.
 * `completeCaller` is for a task whose last request was not stored.
 */
export async function retryTask(
  taskLog: TaskLog,
  schedulers: Schedulers,
  failedId: string,
  completeCaller: (named: Pick<Caller, 'scheme' | 'issuer' | 'id'>) => Caller,
): Promise<Task> {
  const { store } = taskLog;
  const { head, task: failed } = await readSnapshot(store, failedId, { artifacts: false });
  const scheduler = schedulerForRetry(schedulers, head);

  const named = inputOf(head);
  const { scheme, issuer, id: callerId } = named.caller;
  const earlier = (await readFailure(store, failedId))?.input ?? {
    ...named,
    caller: completeCaller({ scheme, issuer, id: callerId }),
  };
  const input = { ...earlier, answerAfter: undefined, trace: undefined, version: scheduler.driver.version };
  const { agent, owner, contextId, skill } = head;
  const id = timeOrderedId();
  const task: Task = {
    id,
    contextId,
    status: { state: 'TASK_STATE_SUBMITTED', timestamp: timestampNow() },
    history: [{ ...(failed.history?.[0] as Message), taskId: id }],
    metadata: { [RETRY_OF]: failedId },
  };
  // A write takes one webhook. If there are more, the turn is held back until they are stored.
  const { push, leaseMs } = scheduler.services;
  const [webhook, ...moreWebhooks] = push ? await store.webhooks.list(failedId) : [];
  const lease = { ttlMs: moreWebhooks.length > 0 ? leaseMs : 0, deferred: true, input };
  const result = await taskLog.create({
    id,
    agent,
    owner,
    contextId,
    skill,
    events: [{ task }],
    sendKey: RETRY_KEY_PREFIX + failedId,
    lease,
    webhook,
  });
  if (result.outcome === 'duplicate')
    return (await readSnapshot(store, result.taskId, { artifacts: false })).task;
  for (const other of moreWebhooks) await push?.put(id, other);
  if (moreWebhooks.length > 0) await taskLog.append({ taskId: id, events: [], wake: true });
  scheduler.signaled(id);
  return task;
}

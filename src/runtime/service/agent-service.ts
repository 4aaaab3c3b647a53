import type { AgentCard } from '../../protocol/card-types.ts';
import { A2AError } from '../../protocol/errors.ts';
import { statusEvent } from '../../protocol/events.ts';
import { type AgentService, type CallContext, ownerOf, type RequestOf } from '../../protocol/service.ts';
import { withHistoryLength } from '../../protocol/task-fold.ts';
import { describeState, endsSendStream, isTerminal } from '../../protocol/task-state.ts';
import { pushOperations } from '../../push/operations.ts';
import { readSnapshot } from '../../store/task-store.ts';
import { endsTask, ownHead, resume, TaskReader } from '../log/task-reader.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import { CallerLimit } from './caller-limit.ts';
import { continueTask } from './continue-task.ts';
import { DirectReplies } from './direct-replies.ts';
import { joinEarlierSend, prepareSend } from './intake.ts';
import { listTasks } from './list-tasks.ts';
import { startTask } from './start-task.ts';

export type ExtendedCard = (context: CallContext) => Promise<AgentCard>;

/** The protocol's operations over the task log, whichever driver does the work. Without `extendedCard`, none is offered. */
export function createAgentService(scheduler: Scheduler, extendedCard?: ExtendedCard): AgentService {
  const { driver, services } = scheduler;
  const { taskLog } = services;
  const intake = { scheduler, callerLimit: new CallerLimit(services), replies: new DirectReplies() };
  const { store } = taskLog;
  const scopeOf = ({ caller, tenant }: CallContext) => ({
    agent: driver.id,
    owner: ownerOf(caller, tenant),
  });

  /** Commits a message. Gives a reader on its task, or a direct reply. */
  async function admit(request: RequestOf<'SendMessage'>, context: CallContext) {
    const send = await prepareSend(scheduler, request, context);
    const { taskId } = request.message;
    try {
      return await (taskId === undefined ? startTask(intake, send) : continueTask(intake, send, taskId));
    } catch (error) {
      // A retry joins the first send even if it would be refused now, because the task is over or the server is full.
      const mayBeRetry =
        error instanceof A2AError &&
        error.taskId === undefined &&
        !['PERMISSION_DENIED', 'UNAVAILABLE'].includes(error.reason);
      return (mayBeRetry && (await joinEarlierSend(scheduler, send))) || Promise.reject(error);
    } finally {
      context.onStored?.();
    }
  }

  return {
    async SendMessage(request, context) {
      const admitted = await admit(request, context);
      if (!(admitted instanceof TaskReader)) return { message: admitted };
      try {
        const { returnImmediately, historyLength } = request.configuration ?? {};
        const task = returnImmediately ? admitted.current() : await admitted.settled(context, historyLength);
        return { task: withHistoryLength(task, historyLength) };
      } finally {
        admitted.close();
      }
    },

    async *SendStreamingMessage(request, context) {
      const admitted = await admit(request, context);
      if (!(admitted instanceof TaskReader)) return yield { event: { message: admitted } };
      try {
        const task = withHistoryLength(admitted.snapshot, request.configuration?.historyLength);
        yield { event: { task }, seq: admitted.seq };
        yield* admitted.updates(endsSendStream, context.signal);
      } finally {
        admitted.close();
      }
    },

    async *SubscribeToTask({ id }, context) {
      const head = await ownHead(store, scopeOf(context), id);
      const { state } = head;
      const { resumeAfter = Number.POSITIVE_INFINITY } = context;
      if (resumeAfter <= head.seq - (isTerminal(state) ? 1 : 0))
        return yield* resume(taskLog, head, resumeAfter, context.signal);
      if (isTerminal(state)) {
        throw new A2AError(
          'UNSUPPORTED_OPERATION',
          `The task is ${describeState(state)}, so it has no more events`,
        );
      }
      const reader = await TaskReader.open(taskLog, id);
      try {
        yield { event: { task: reader.snapshot }, seq: reader.seq };
        yield* reader.updates(endsTask, context.signal);
      } finally {
        reader.close();
      }
    },

    async GetTask({ id, historyLength }, context) {
      await ownHead(store, scopeOf(context), id);
      return (await readSnapshot(store, id, { artifacts: true, historyLength, inPieces: true })).task;
    },

    // A provisional task may turn out to be none.
    ListTasks: (request, context) =>
      listTasks(store, { ...scopeOf(context), begunOnly: scheduler.driver.provisional }, request),

    async CancelTask(request, context) {
      const { id } = request;
      const head = await ownHead(store, scopeOf(context), id);
      if (!isTerminal(head.state)) {
        await driver.cancel?.(head, request, context);
        const { outcome } = await taskLog.append({
          taskId: id,
          events: [statusEvent(head, 'TASK_STATE_CANCELED')],
        });
        if (outcome === 'committed') scheduler.ended(id, 'The task was canceled');
      }
      const { task } = await readSnapshot(store, id, { artifacts: true, inPieces: true });
      if (task.status.state === 'TASK_STATE_CANCELED') return task;
      throw new A2AError(
        'TASK_NOT_CANCELABLE',
        `The task is ${describeState(task.status.state)} and cannot be canceled`,
      );
    },

    ...pushOperations(services.push, (taskId, context) => ownHead(store, scopeOf(context), taskId)),

    async GetExtendedAgentCard(_request, context) {
      if (extendedCard) return extendedCard(context);
      throw new A2AError('UNSUPPORTED_OPERATION', 'An agent without authentication offers no extended card');
    },
  };
}

import type { AgentCard } from '../../protocol/card-types.ts';
import { A2AError, invalidField } from '../../protocol/errors.ts';
import { statusEvent } from '../../protocol/events.ts';
import { type AgentService, type CallContext, type LogEntry, ownerOf } from '../../protocol/service.ts';
import { describeState, endsSendStream, isTerminal } from '../../protocol/task-state.ts';
import type { Message } from '../../protocol/types.ts';
import type { LiveInput } from '../../protocol/v1_1/live.ts';
import { pushOperations } from '../../push/operations.ts';
import { readSnapshot, type TaskHead } from '../../store/task-store.ts';
import { lazyIterable } from '../../support/lazy-iterable.ts';
import { endsTask, ownHead, resume, TaskReader } from '../log/task-reader.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import { CallerLimit } from './caller-limit.ts';
import { continueTask } from './continue-task.ts';
import { DirectReplies } from './direct-replies.ts';
import { findEarlierSend, type IncomingSend, joinEarlierSend, prepareSend, viewOf } from './intake.ts';
import { listTasks } from './list-tasks.ts';
import { liveEntries } from './live.ts';
import { waitForGeneration } from './long-poll.ts';
import { startTask } from './start-task.ts';

export type ExtendedCard = (context: CallContext) => Promise<AgentCard>;

/** Whether a reader that has the events up to `seq` has more to come. */
const canResume = (head: TaskHead, seq: number) => seq <= head.seq - (isTerminal(head.state) ? 1 : 0);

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

  /** A retry joins the first send even if it would be refused now, because the task is over or the server is full. */
  async function take<Result>(
    send: IncomingSend,
    commit: () => Promise<Result>,
    join: () => Promise<Result | undefined>,
  ): Promise<Result> {
    try {
      return await commit();
    } catch (error) {
      const mayBeRetry =
        error instanceof A2AError &&
        (error.taskId === undefined || error.reason === 'TASK_GENERATION_MISMATCH') &&
        !['PERMISSION_DENIED', 'UNAVAILABLE'].includes(error.reason);
      return (mayBeRetry && (await join())) || Promise.reject(error);
    } finally {
      send.context.onStored?.();
    }
  }

  /** Commits a message. Gives a reader on its task, or a direct reply. */
  async function admit(
    request: LiveInput,
    context: CallContext,
    isLive = false,
  ): Promise<TaskReader | Message> {
    const send = await prepareSend(scheduler, request, context, isLive);
    const { taskId } = request.message;
    const read = (id: string) => TaskReader.open(taskLog, id, send.view);
    return take(
      send,
      () => (taskId === undefined ? startTask(intake, send) : continueTask(intake, send, taskId, read)),
      () => joinEarlierSend(scheduler, send),
    );
  }

  /** Commits an input of a live stream to the task that it names, and reads nothing. */
  async function commitInput(input: LiveInput, context: CallContext): Promise<string> {
    const send = await prepareSend(scheduler, input, context, true);
    return take(
      send,
      () => continueTask(intake, send, input.message.taskId as string, async (id) => id),
      () => findEarlierSend(scheduler, send),
    );
  }

  async function openLive(
    first: LiveInput,
    context: CallContext,
  ): Promise<AsyncIterable<LogEntry> | LogEntry[]> {
    const { taskId } = first.message;
    const { resumeAfter: seq = Number.POSITIVE_INFINITY } = context;
    const commit = (input: LiveInput) => commitInput(input, context);
    if (first.chunk && taskId === undefined)
      throw invalidField('artifactUpdate.taskId', 'is required, since only a message can start a task');
    const head = taskId === undefined ? undefined : await ownHead(store, scopeOf(context), taskId);
    if (head && canResume(head, seq)) {
      await commit(first);
      const entries = (signal: AbortSignal) => resume(taskLog, { id: head.id, seq }, viewOf(context), signal);
      return liveEntries(taskLog, context, { taskId: head.id, entries, commit });
    }
    const admitted = await admit(first, context, true);
    if (!(admitted instanceof TaskReader)) return [{ event: { message: admitted } }];
    const entries = (signal: AbortSignal) => admitted.entries(endsTask, signal);
    return liveEntries(taskLog, context, { taskId: admitted.snapshot.id, entries, commit });
  }

  return {
    async SendMessage(request, context) {
      const admitted = await admit(request, context);
      if (!(admitted instanceof TaskReader)) return { message: admitted };
      try {
        return {
          task: request.configuration?.returnImmediately
            ? admitted.current()
            : await admitted.settled(context),
        };
      } finally {
        admitted.close();
      }
    },

    SendStreamingMessage: (request, context) =>
      lazyIterable(async () => {
        const admitted = await admit(request, context);
        return admitted instanceof TaskReader
          ? admitted.entries(endsSendStream, context.signal)
          : [{ event: { message: admitted } }];
      }),

    SendLiveMessage: (first, context) => lazyIterable(() => openLive(first, context)),

    SubscribeToTask: ({ id }, context) =>
      lazyIterable(async () => {
        const head = await ownHead(store, scopeOf(context), id);
        const { resumeAfter: seq = Number.POSITIVE_INFINITY } = context;
        if (canResume(head, seq)) return resume(taskLog, { id, seq }, viewOf(context), context.signal);
        if (!isTerminal(head.state))
          return (await TaskReader.open(taskLog, id, viewOf(context))).entries(endsTask, context.signal);
        throw new A2AError(
          'UNSUPPORTED_OPERATION',
          `The task is ${describeState(head.state)}, so it has no more events`,
        );
      }),

    async GetTask(request, context) {
      const { id, currentGeneration } = request;
      const head = await ownHead(store, scopeOf(context), id);
      if (currentGeneration !== undefined)
        await waitForGeneration(taskLog, head, Number(currentGeneration), context.signal);
      return (await readSnapshot(store, id, viewOf(context, request))).task;
    },

    // A provisional task may turn out to be none.
    ListTasks: (request, context) =>
      listTasks(
        store,
        { ...viewOf(context, request), ...scopeOf(context), begunOnly: scheduler.driver.provisional },
        request,
      ),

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
      const { task } = await readSnapshot(store, id, viewOf(context));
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

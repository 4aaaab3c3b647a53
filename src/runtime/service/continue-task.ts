import { A2AError, invalidParams } from '../../protocol/errors.ts';
import { describeState, isInterrupted, isTerminal } from '../../protocol/task-state.ts';
import type { TaskHead } from '../../store/task-store.ts';
import { ownHead, TaskReader } from '../log/task-reader.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import { type IncomingSend, type Intake, joinEarlierSend } from './intake.ts';

/** Takes a message that names a task. When this resolves, the message is committed. */
export async function continueTask(
  { scheduler, callerLimit }: Intake,
  send: IncomingSend,
  taskId: string,
): Promise<TaskReader> {
  const { driver, services } = scheduler;
  // The write holds only if no turn began or ended since the task was read. If one did, read it again.
  for (;;) {
    const head = await ownHead(services.taskLog.store, send.scope, taskId);
    if ((send.request.message.contextId ?? head.contextId) !== head.contextId) {
      throw invalidParams({ field: 'message.contextId', description: 'is not the context of the task' });
    }
    if (isTerminal(head.state)) {
      const state = describeState(head.state);
      throw new A2AError('UNSUPPORTED_OPERATION', `The task is ${state} and takes no more messages`);
    }
    await driver.acceptFollowUp?.(send, head);
    if (send.webhook) await services.push?.checkRoom(taskId, send.webhook.id);
    const deliver = () => deliverMessage(scheduler, send, head);
    const reader = await (isInterrupted(head.state) ? callerLimit.within(send.scope, deliver) : deliver());
    if (reader) return reader;
  }
}

/** A message to a waiting task begins a turn. One to a running task only joins its history. */
async function deliverMessage(
  scheduler: Scheduler,
  send: IncomingSend,
  head: TaskHead,
): Promise<TaskReader | undefined> {
  const { request, input, sendKey, webhook } = send;
  const { taskLog } = scheduler.services;
  const message = { ...request.message, contextId: head.contextId };
  const write = { taskId: head.id, sendKey, webhook, events: [{ message }] };
  const isAnswer = isInterrupted(head.state);
  if (!isAnswer && scheduler.driver.forward) {
    const joined = await joinEarlierSend(scheduler, send);
    if (joined) return joined;
    await scheduler.driver.forward(send, head);
    // The message may have moved the task on already, so this write has no fence.
    await taskLog.append(write);
    return TaskReader.open(taskLog, head.id);
  }
  const { result, start } = isAnswer
    ? await scheduler.beginNext({ head, input: { ...input, answerAfter: head.seq } }, write)
    : {
        result: await taskLog.append({ ...write, fence: head.fence }),
        start: () => scheduler.running.get(head.id)?.onMessages?.(0, message),
      };
  if (result.outcome === 'refused') return undefined;
  if (result.outcome === 'duplicate') return joinEarlierSend(scheduler, send);
  const reader = TaskReader.open(taskLog, head.id);
  start();
  return reader;
}

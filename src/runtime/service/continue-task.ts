import { A2AError, invalidParams } from '../../protocol/errors.ts';
import { statusEvent } from '../../protocol/events.ts';
import {
  answersNothing,
  inReplyToOf,
  isQuestionNotOpen,
  isSameQuestion,
  questionNotOpen,
} from '../../protocol/questions.ts';
import { describeState, isInterrupted, isTerminal } from '../../protocol/task-state.ts';
import type { StreamResponse } from '../../protocol/types.ts';
import { readSnapshot, type TaskHead, type TaskStore } from '../../store/task-store.ts';
import { SIGNALS } from '../driver.ts';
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
    try {
      await driver.acceptFollowUp?.(send, head);
    } catch (error) {
      // The driver knows more than the log does. A turn brings the log up to date.
      if (isQuestionNotOpen(error)) await scheduler.wake(head);
      throw error;
    }
    if (send.webhook) await services.push?.checkRoom(taskId, send.webhook.id);
    const deliver = () => deliverMessage(scheduler, send, head);
    const reader = await (isInterrupted(head.state) ? callerLimit.within(send.scope, deliver) : deliver());
    if (reader) return reader;
  }
}

/** The id of the question that the caller may answer. Only a driver that reads signals keeps one open while it works. */
async function openQuestion(store: TaskStore, head: TaskHead): Promise<string | undefined> {
  if (head.question !== undefined || !isInterrupted(head.state)) return head.question;
  const { task } = await readSnapshot(store, head.id, { artifacts: false, historyLength: 0 });
  return task.status.message?.messageId ?? '';
}

/** Gives nothing if the task has changed since `head` was read. */
async function deliverMessage(
  scheduler: Scheduler,
  send: IncomingSend,
  head: TaskHead,
): Promise<TaskReader | undefined> {
  const { request, input, sendKey, webhook } = send;
  const {
    driver,
    services: { taskLog },
  } = scheduler;
  const openReader = () => TaskReader.open(taskLog, head.id, request.configuration?.historyLength);
  const message = { ...request.message, contextId: head.contextId };
  const question = await openQuestion(taskLog.store, head);
  const inReplyTo = inReplyToOf(message);
  if (inReplyTo !== undefined && !isSameQuestion(inReplyTo, question)) throw questionNotOpen(inReplyTo);

  const isAnswer = question !== undefined && !answersNothing(message);
  if (question !== undefined && !isAnswer && !driver.readsSignals)
    throw new A2AError(
      'UNSUPPORTED_OPERATION',
      'The task has asked a question, and takes nothing but its answer',
    );
  const signal = isAnswer ? { name: SIGNALS.answer, key: question } : { name: SIGNALS.message };
  const events: StreamResponse[] = [{ message }];
  const write = {
    taskId: head.id,
    sendKey,
    webhook,
    events,
    signal: driver.readsSignals ? signal : undefined,
  };
  if (!isAnswer && driver.forward) {
    const joined = await joinEarlierSend(scheduler, send);
    if (joined) return joined;
    taskLog.checkRoom(head, message);
    await driver.forward(send, head);
    // The message may have moved the task on already, so this write has no fence.
    await taskLog.append(write);
    return openReader();
  }
  // A turn that reads signals takes the answer as it runs. Any other turn gives way to a new one.
  const beginsTurn = isAnswer && !(driver.readsSignals && head.running);
  if (isAnswer && !beginsTurn) events.push(statusEvent(head, 'TASK_STATE_WORKING'));
  const { result, start } = beginsTurn
    ? await scheduler.beginNext({ head, input: { ...input, answerAfter: head.seq } }, write)
    : {
        result: await taskLog.append({ ...write, fence: head.fence }),
        start: () => scheduler.signaled(head.id),
      };
  if (result.outcome === 'duplicate') return joinEarlierSend(scheduler, send);
  if (result.outcome !== 'committed') return undefined;
  const reader = openReader();
  start();
  return reader;
}

import { A2AError, generationMismatch, invalidParams } from '../../protocol/errors.ts';
import { statusEvent } from '../../protocol/events.ts';
import { callerChunkEvent, type LogEvent, withQuestions } from '../../protocol/log-event.ts';
import { isQuestionNotOpen } from '../../protocol/questions.ts';
import { describeState, isInterrupted, isTerminal } from '../../protocol/task-state.ts';
import { messageAsChunk } from '../../protocol/v1_1/live.ts';
import type { TaskHead } from '../../store/task-store.ts';
import { SIGNALS } from '../driver.ts';
import { ownHead } from '../log/task-reader.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import { answeredQuestion, shownQuestion } from './answered-question.ts';
import { findEarlierSend, type IncomingSend, type Intake } from './intake.ts';

/** Takes a message that names a task. Once it is committed, and before the agent acts on it, `read` is called. */
export async function continueTask<Result>(
  { scheduler, callerLimit }: Intake,
  send: IncomingSend,
  taskId: string,
  read: (taskId: string) => Promise<Result>,
): Promise<Result> {
  const { driver, services } = scheduler;
  const expected = send.request.configuration?.ifGenerationMatch;
  // The write holds only if no turn began or ended since the task was read. If one did, read it again.
  for (;;) {
    const head = await ownHead(services.taskLog.store, send.scope, taskId);
    if ((send.request.message.contextId ?? head.contextId) !== head.contextId) {
      throw invalidParams({ field: 'message.contextId', description: 'is not the context of the task' });
    }
    if (expected !== undefined && expected !== String(head.seq))
      throw generationMismatch(taskId, expected, head.seq);
    if (isTerminal(head.state)) {
      const state = describeState(head.state);
      throw new A2AError('UNSUPPORTED_OPERATION', `The task is ${state} and takes no more messages`);
    }
    if (send.chunk && !driver.readsSignals)
      throw new A2AError(
        'UNSUPPORTED_OPERATION',
        'Only an agent with a run function takes artifacts from its caller',
      );
    try {
      await driver.acceptFollowUp?.(send, head);
    } catch (error) {
      // The driver knows more than the log does. A turn brings the log up to date.
      if (isQuestionNotOpen(error)) await scheduler.wake(head);
      throw error;
    }
    if (send.webhook) await services.push?.checkRoom(taskId, send.webhook.id);
    const deliver = () => deliverMessage(scheduler, send, head, read);
    const result = await (isInterrupted(head.state) ? callerLimit.within(send.scope, deliver) : deliver());
    if (result) return result;
  }
}

/** Gives nothing if the task has changed since `head` was read. */
async function deliverMessage<Result>(
  scheduler: Scheduler,
  send: IncomingSend,
  head: TaskHead,
  read: (taskId: string) => Promise<Result>,
): Promise<Result | undefined> {
  const { request, input, sendKey, webhook, chunk, elicitationIds } = send;
  const {
    driver,
    services: { taskLog },
  } = scheduler;
  const joinEarlier = () => findEarlierSend(scheduler, send).then((id) => (id === undefined ? id : read(id)));
  const message = { ...request.message, contextId: head.contextId };
  const shown = await shownQuestion(taskLog.store, head);
  const question = await answeredQuestion(taskLog.store, head, shown, send);
  const isAnswer = question !== undefined;
  if (shown !== undefined && !isAnswer && !driver.readsSignals)
    throw new A2AError(
      'UNSUPPORTED_OPERATION',
      'The task has asked a question, and takes nothing but its answer',
    );

  const signal = isAnswer ? { name: SIGNALS.answer, key: question } : { name: SIGNALS.message };
  const events: LogEvent[] = [
    chunk ? callerChunkEvent(messageAsChunk(message, chunk)) : { message, elicitationIds },
  ];
  const write = {
    taskId: head.id,
    sendKey,
    webhook,
    events,
    signal: driver.readsSignals ? signal : undefined,
  };
  const ifSeq = request.configuration?.ifGenerationMatch === undefined ? undefined : head.seq;
  if (!isAnswer && driver.forward) {
    const joined = await joinEarlier();
    if (joined) return joined;
    taskLog.checkRoom(head, message);
    // The message is passed on before it is stored, so a status takes the generation first, and no rival send can.
    const claim =
      ifSeq && (await taskLog.append({ taskId: head.id, ifSeq, events: [statusEvent(head, head.state)] }));
    if (claim && claim.outcome !== 'committed') return undefined;
    await driver.forward(send, head);
    // The message may have moved the task on already, so this write has no fence.
    await taskLog.append(write);
    return read(head.id);
  }
  // A turn that reads signals takes the answer as it runs. Any other turn gives way to a new one.
  const beginsTurn = isAnswer && !(driver.readsSignals && head.running);
  const questions = { closed: question };
  if (isAnswer && !beginsTurn) events.push(withQuestions(statusEvent(head, 'TASK_STATE_WORKING'), questions));
  const { result, start } = beginsTurn
    ? await scheduler.beginNext(
        { head, input: { ...input, answerAfter: head.seq } },
        { ...write, ifSeq },
        questions,
      )
    : {
        result: await taskLog.append({ ...write, ifSeq, fence: head.fence }),
        start: () => scheduler.signaled(head.id),
      };
  if (result.outcome === 'duplicate') return joinEarlier();
  if (result.outcome !== 'committed') return undefined;
  const reading = read(head.id);
  start();
  return reading;
}

import { setTimeout as sleep } from 'node:timers/promises';
import { describeState, isSettled, isTerminal } from '../../protocol/task-state.ts';
import type { Task } from '../../protocol/types.ts';
import { untestable } from '../finding.ts';
import type { Link } from '../wire/link.ts';
import { requireCapability, resultOf, scenario, sendPrompt, taskIn, userMessage } from './shared.ts';

const POLL_MS = 200;

/** Polls until the task is settled or the wait is over, and returns it in either case. */
export async function pollUntilSettled(link: Link, id: string, isDone = isSettled) {
  const { waitMs, signal } = link.context.settings;
  const deadline = Date.now() + waitMs;
  for (let pause = POLL_MS; ; pause = Math.min(pause * 2, 2000)) {
    const task = resultOf(await link.call('GetTask', { id }));
    if (isDone(task.status.state) || Date.now() + pause > deadline) return task;
    await sleep(pause, undefined, { signal });
  }
}

export const plainSend = scenario((link: Link) => sendPrompt(link));

/** The task of the plain send, once it has settled. */
export const plainTask = scenario(async (link: Link): Promise<Task> => {
  const task = taskIn(await plainSend(link));
  return isSettled(task.status.state) ? task : pollUntilSettled(link, task.id);
});

/** The plain task if it finishes, or else the one whose question was answered. */
export const finishedTask = scenario(async (link: Link): Promise<Task> => {
  let task = await plainTask(link);
  if (!isTerminal(task.status.state) && link.context.settings.askPrompt)
    task = (await conversation(link)).answered.results[0]?.task ?? task;
  if (isTerminal(task.status.state)) return task;
  return untestable(
    `The task is ${describeState(task.status.state)}. Give a --prompt that the agent finishes, or an --ask-prompt and its --answer`,
  );
});

/** In the context of the plain send, so that one context has two tasks to list. */
export const secondSend = scenario(async (link: Link) => {
  const { task, message } = resultOf(await plainSend(link));
  const { contextId } = task ?? message;
  const { card, settings } = link.context;
  const operation = card.capabilities.streaming ? 'SendStreamingMessage' : 'SendMessage';
  return {
    contextId,
    answer: await link.call(operation, { message: userMessage(settings.prompt, { contextId }) }),
  };
});

export async function streamedSend(link: Link) {
  requireCapability(link, 'streaming');
  return (await secondSend(link)).answer;
}

export function askingMessage({ context }: Link) {
  return userMessage(
    context.settings.askPrompt || untestable('Give an --ask-prompt that makes the agent ask a question'),
  );
}

export async function ask(link: Link) {
  const message = askingMessage(link);
  const asked = await link.call('SendMessage', { message });
  const task = await pollUntilSettled(link, taskIn(asked, '--ask-prompt').id);
  if (task.status.state !== 'TASK_STATE_INPUT_REQUIRED')
    untestable(`After --ask-prompt the task is ${describeState(task.status.state)}, and asks nothing`, asked);
  return { task, message };
}

/** A question, an answer in the wrong context, and then one with no context. */
export const conversation = scenario(async (link: Link) => {
  const { answer } = link.context.settings;
  let { task, message } = await ask(link);
  const inWrongContext = userMessage(answer, { taskId: task.id, contextId: crypto.randomUUID() });
  const mismatched = await link.call('SendMessage', { message: inWrongContext });
  const after = await link.call('GetTask', { id: task.id });
  if (!mismatched.error || after.results[0]?.status.state !== task.status.state)
    ({ task, message } = await ask(link));
  const reply = userMessage(answer, { taskId: task.id });
  const answered = await link.call('SendMessage', { message: reply });
  return { task, mismatched, answered, messageIds: [message.messageId, reply.messageId] };
});

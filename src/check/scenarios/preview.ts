/** What is done to an agent on an interface of A2A 1.1. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isSettled, statusOf } from '../../protocol/task-state.ts';
import type { StreamResponse, Task } from '../../protocol/types.ts';
import { untestable } from '../finding.ts';
import type { Subject } from '../subject.ts';
import type { Link } from '../wire/link.ts';
import { subscribe } from './long-task.ts';
import { requireCapability, resultOf, scenario, userMessage } from './shared.ts';
import { ask, askingMessage } from './tasks.ts';

/** A poll that has had no answer for this long counts as held. */
const HELD_MS = 300;
/** How long a subscriber gets to hear of an answer, if its stream does not end. */
const HEARD_MS = 2000;

export function requireGeneration({ generation }: Task): bigint {
  return BigInt(generation ?? untestable('The task has no generation'));
}

/** The 1.0 interface on the same binding. */
export function olderLink(link: Link, { links }: Subject): Link | undefined {
  return links.find((other) => other.binding === link.binding && !other.isLegacy && !other.hasTimeline);
}

/** An answer for a generation that has passed, and then one for the present generation. */
export const guardedAnswers = scenario(async (link: Link) => {
  const answer = (task: Task, ifGenerationMatch: bigint) =>
    link.call('SendMessage', {
      message: userMessage(link.context.settings.answer, { taskId: task.id }),
      configuration: { ifGenerationMatch: String(ifGenerationMatch) },
    });
  const { task } = await ask(link);
  const stale = await answer(task, requireGeneration(task) - 1n);
  const after = await link.call('GetTask', { id: task.id });
  const isUnchanged = after.results[0]?.generation === task.generation;
  const waiting = isUnchanged ? task : (await ask(link)).task;
  return { stale, after, isUnchanged, current: await answer(waiting, requireGeneration(waiting)) };
});

/** A question is answered while a long poll, a subscriber in 1.1 and one in 1.0 watch the task. */
export const watchedAnswer = scenario(async (link: Link, subject: Subject) => {
  const { id } = (await ask(link)).task;
  const asked = await link.call('GetTask', { id });
  const task = resultOf(asked);
  const [newer, older] = await Promise.all(
    [link, olderLink(link, subject)].map((one) =>
      one && subject.card.capabilities.streaming ? subscribe(one, id) : undefined,
    ),
  );
  const leave = new AbortController();
  const polled = link.call('GetTask', { id, currentGeneration: task.generation }, { leave: leave.signal });
  const calls = [polled, newer?.ended, older?.ended] as const;
  const allEnded = Promise.allSettled(calls);
  const isOpen = (call: Promise<unknown> | undefined) =>
    call && Promise.race([call.then(() => false), sleep(HELD_MS, true)]);
  const leaveAll = () => {
    leave.abort();
    newer?.leave();
    older?.leave();
    return allEnded;
  };
  try {
    const [wasHeld, newerWasOpen, olderWasOpen] = await Promise.all(calls.map(isOpen));
    const reply = userMessage(subject.settings.answer, { taskId: id });
    const answered = await link.call('SendMessage', { message: reply });
    await Promise.race([allEnded, sleep(HEARD_MS, undefined, { ref: false })]);
    await leaveAll();
    const [poll, newerStream, olderStream] = await Promise.all(calls);
    // An agent may close a stream at a question, and that subscriber then shows nothing.
    const streams = {
      newer: newerWasOpen ? newerStream : undefined,
      older: olderWasOpen ? olderStream : undefined,
    };
    return { task, asked, reply, answered, poll, wasHeld, streams };
  } finally {
    await leaveAll();
  }
});

/** One live call, on which the agent asks and is answered. `later` has the events that came after the answer was sent. */
export async function liveConversation(link: Link) {
  requireCapability(link, 'streaming');
  const { answer: text, connect } = link.context.settings;
  if (connect.fetch) untestable('The given fetch may not keep a request open');
  const message = askingMessage(link);
  const leave = new AbortController();
  let later: StreamResponse[] | undefined;
  let answerTask = (_taskId: string | undefined) => {};
  const asked = new Promise<string | undefined>((resolve) => {
    answerTask = resolve;
  });
  async function* laterInputs() {
    const taskId = await asked;
    if (taskId !== undefined) yield { message: userMessage(text, { taskId }) };
  }
  function onResult(result: object) {
    const event = result as StreamResponse;
    const state = statusOf(event)?.state ?? 'TASK_STATE_WORKING';
    later?.push(event);
    if (!later && state === 'TASK_STATE_INPUT_REQUIRED') {
      later = [];
      answerTask(event.task?.id ?? event.statusUpdate?.taskId);
    } else if (isSettled(state)) leave.abort();
  }
  const answer = await link
    .call('SendLiveMessage', { message }, { laterInputs: laterInputs(), leave: leave.signal, onResult })
    .finally(() => answerTask(undefined));
  return { answer, later };
}

import { quote } from '../../protocol/errors.ts';
import { TaskFold } from '../../protocol/task-fold.ts';
import { describeState, isSettled, isTerminal, statusOf } from '../../protocol/task-state.ts';
import type { StreamResponse } from '../../protocol/types.ts';
import { type Check, LEGACY_JSON_RPC, OVER_HTTP, onEach } from '../check.ts';
import { fail, listed, pass, untestable, warn } from '../finding.ts';
import { contentOf, describeOutcome, resultOf, taskIn } from '../scenarios/shared.ts';
import { streamedSend } from '../scenarios/tasks.ts';
import { at } from '../wire/answer.ts';
import { contentTypeOf } from '../wire/http.ts';
import type { Link } from '../wire/link.ts';

export function lastState(events: StreamResponse[]) {
  return events.flatMap((event) => statusOf(event) ?? []).at(-1)?.state ?? 'TASK_STATE_UNSPECIFIED';
}

/** For checks that need events to look at. */
export async function stream(link: Link) {
  const answer = await streamedSend(link);
  if (!answer.results[0] || answer.unreadable) untestable(describeOutcome(answer), answer);
  return answer;
}

function disorderIn(events: StreamResponse[]): string[] {
  const artifacts = new Set<string>();
  let isOver = false;
  return events.flatMap((event, index) => {
    const { task, artifactUpdate } = event;
    const problems = [];
    if (index > 0 && events[0]?.message) problems.push('an event follows a direct message');
    // A closing snapshot is allowed (§11.7).
    if (isOver && !task) problems.push('an update follows the terminal state');
    const id = artifactUpdate?.artifact.artifactId;
    if (id && artifactUpdate.append && !artifacts.has(id))
      problems.push(`${quote(id)} is appended to before it exists`);
    for (const known of [id ?? [], task?.artifacts?.map(({ artifactId }) => artifactId) ?? []].flat())
      artifacts.add(known);
    isOver ||= isTerminal(lastState([event]));
    return problems;
  });
}

export const STREAMS: Check[] = [
  {
    id: 'stream-starts-with-task',
    title: 'A stream begins with a task or a message',
    section: '3.1.2',
    fix: 'Send the Task before any update.',
    run: onEach(async (link) => {
      const answer = await streamedSend(link);
      const [first] = answer.results;
      if (!first) return fail(`The card declares streaming, but ${describeOutcome(answer)}`, answer);
      if (first.task || first.message) return pass('It does', answer);
      return link.isLegacy
        ? warn('It begins with an update, which 0.3 allows', answer)
        : fail('It begins with an update', answer);
    }),
  },
  {
    id: 'stream-framing',
    title: 'A stream is server-sent events, each with JSON',
    section: '9.4.2',
    fix: 'Send text/event-stream, with one JSON object in each event and no end marker.',
    run: onEach(async (link) => {
      const answer = await streamedSend(link);
      if (!answer.http || (answer.error && !answer.results[0])) untestable(describeOutcome(answer), answer);
      const type = contentTypeOf(answer);
      if (type !== 'text/event-stream') return fail(`Its type is ${type || 'not given'}`, answer);
      if (answer.frames.length === 0) return fail('It has no whole event', answer);
      return answer.frames.includes(undefined) ? fail('An event is not JSON', answer) : pass('It is', answer);
    }, OVER_HTTP),
  },
  {
    id: 'stream-order',
    title: 'Events come in a possible order',
    section: '3.5.2',
    fix: 'Send events in the order in which they happened, and none after the last state.',
    run: onEach(async (link) => {
      const answer = await stream(link);
      const problems = disorderIn(answer.results);
      return problems.length > 0 ? fail(listed(problems), answer) : pass('They do', answer);
    }),
  },
  {
    id: 'stream-ids',
    title: "Updates carry their task's ids",
    section: '4.2.1',
    fix: "Put the task's id and contextId in each update.",
    run: onEach(async (link) => {
      const answer = await stream(link);
      const { id, contextId } = taskIn(answer);
      const updates = answer.results.flatMap(
        (event) => event.statusUpdate ?? event.artifactUpdate ?? event.messageUpdate ?? [],
      );
      if (updates.length === 0) untestable('The stream has no update', answer);
      return updates.every(
        (update) => update.taskId === id && update.contextId === (contextId ?? update.contextId),
      )
        ? pass('They do', answer)
        : fail('An update names another task or context', answer);
    }),
  },
  {
    id: 'stream-reaches-result',
    title: 'A stream lasts until the task is finished or asks',
    section: '3.1.2',
    fix: 'Keep the stream open until the last state has been sent. Check the timeouts of proxies.',
    run: onEach(async (link) => {
      const answer = await stream(link);
      const state = lastState(answer.results);
      if (answer.results[0]?.message || isSettled(state)) return pass('It does', answer);
      const verdict = answer.ending === 'timeout' ? warn : fail;
      return verdict(
        `Its last state is ${describeState(state)}${answer.problem ? ` (${answer.problem})` : ''}`,
        answer,
      );
    }),
  },
  {
    id: 'stream-closes',
    title: 'A stream closes once the task is finished',
    section: '3.1.2',
    fix: 'End the response after the terminal state or the direct message.',
    run: onEach(async (link) => {
      const answer = await stream(link);
      if (!answer.results[0]?.message && !isTerminal(lastState(answer.results)))
        untestable('The task did not finish', answer);
      if (answer.ending === 'closed' && !answer.error) return pass('It closed', answer);
      return fail(
        answer.ending === 'lingered' ? 'It stayed open' : `It ended badly: ${describeOutcome(answer)}`,
        answer,
      );
    }),
  },
  {
    id: 'stream-matches-task',
    title: 'The events add up to the stored task',
    section: '4.2.2',
    fix: 'Apply each event to the stored task: append adds parts, and its absence replaces them.',
    run: onEach(async (link) => {
      const answer = await stream(link);
      const fold = new TaskFold(taskIn(answer));
      for (const event of answer.results.slice(1)) fold.apply(event);
      if (!isTerminal(fold.status.state)) untestable('The task did not finish', answer);
      const read = await link.call('GetTask', { id: taskIn(answer).id });
      const task = resultOf(read);
      return task.status.state === fold.status.state && contentOf(task) === contentOf(fold.task)
        ? pass('They do', answer, read)
        : fail('The stored state or artifacts differ from what was streamed', answer, read);
    }),
  },
  {
    id: 'stream-final-flag',
    title: 'In 0.3, the update that ends a task is final',
    section: '3.6.2',
    fix: 'Set final to true on the terminal status update, and on no working one.',
    run: onEach(async (link) => {
      const answer = await stream(link);
      const flags = answer.results.flatMap(({ statusUpdate }, index) =>
        statusUpdate ? { state: statusUpdate.status.state, final: at(answer.payloads[index], 'final') } : [],
      );
      if (flags.length === 0) untestable('The stream has no status update', answer);
      const wrong = flags.find(({ state, final }) => (final ? !isSettled(state) : isTerminal(state)));
      return wrong
        ? fail(`final is ${wrong.final} when the task is ${describeState(wrong.state)}`, answer)
        : pass('It is', answer);
    }, LEGACY_JSON_RPC),
  },
];

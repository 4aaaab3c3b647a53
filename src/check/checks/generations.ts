import { isTerminal } from '../../protocol/task-state.ts';
import type { StreamResponse } from '../../protocol/types.ts';
import { generationOf } from '../../protocol/v1_1/timeline-fold.ts';
import { type Check, onEach, PREVIEW } from '../check.ts';
import { fail, listed, pass, untestable } from '../finding.ts';
import { guardedAnswers, requireGeneration, watchedAnswer } from '../scenarios/preview.ts';
import { describeOutcome, resultOf, taskIn, userMessage } from '../scenarios/shared.ts';
import { finishedTask, secondSend } from '../scenarios/tasks.ts';
import { expectError } from '../wire/expect-error.ts';
import { lastState, stream } from './streams.ts';

/** A snapshot is no change, so it may repeat the generation before it. */
function stepProblems(events: StreamResponse[]): string[] {
  const generations = events.map(generationOf);
  return events.flatMap(({ task }, index) => {
    const [before, now] = [generations[index - 1], generations[index]];
    if (now === undefined) return 'an event has no generation';
    if (before === undefined || (task && now === before)) return [];
    return BigInt(now) === BigInt(before) + 1n ? [] : `generation ${now} follows ${before}`;
  });
}

export const GENERATIONS: Check[] = [
  {
    id: 'generation-starts-at-one',
    title: 'A new task has generation 1',
    section: '3.2.7',
    fix: 'Set generation to 1 when a task is created, and return it with every task.',
    run: onEach(async (link) => {
      const { answer } = await secondSend(link);
      const { generation, timeline, status, artifacts } = taskIn(answer);
      if (generation === undefined) return fail('The task has no generation', answer);
      if (generation === '1') return pass('It has', answer);
      if (status.state === 'TASK_STATE_SUBMITTED' && !artifacts?.length)
        return fail(`It begins at ${generation}`, answer);
      return timeline?.[0]?.generation === '1'
        ? pass('It has', answer)
        : untestable('The task had changed before it was first shown', answer);
    }, PREVIEW),
  },
  {
    id: 'generation-steps',
    title: "Each event raises the task's generation by one",
    section: '3.2.7',
    fix: 'Give each change the next number, send one event for it, and store that number with the task.',
    run: onEach(async (link) => {
      const answer = await stream(link);
      const { id } = taskIn(answer);
      if (answer.results.length < 2) untestable('The stream has no update', answer);
      const problems = stepProblems(answer.results);
      if (problems.length > 0) return fail(listed(problems), answer);
      if (!isTerminal(lastState(answer.results))) return pass('It does', answer);
      const read = await link.call('GetTask', { id });
      const [stored = 'none', last] = [resultOf(read).generation, answer.results.map(generationOf).at(-1)];
      return stored === last
        ? pass('It does', answer, read)
        : fail(`The last event has generation ${last}, and the stored task has ${stored}`, answer, read);
    }, PREVIEW),
  },
  {
    id: 'generation-mismatch',
    title: 'A stale ifGenerationMatch gives TaskGenerationMismatchError',
    section: '3.2.2',
    fix: 'Compare the generation in the write that stores the message. Answer -32010, HTTP 409 or ABORTED.',
    run: onEach(async (link) => {
      const { stale, after, isUnchanged } = await guardedAnswers(link);
      resultOf(after);
      return stale.error && !isUnchanged
        ? fail('The message was refused, and still changed the task', stale, after)
        : expectError(link, stale, 'TASK_GENERATION_MISMATCH');
    }, PREVIEW),
  },
  {
    id: 'generation-match',
    title: 'A message with the right ifGenerationMatch is taken',
    section: '3.2.2',
    fix: "Compare with the task's generation from before the message is added.",
    run: onEach(async (link) => {
      const { current } = await guardedAnswers(link);
      return current.results[0] ? pass('It is', current) : fail(describeOutcome(current), current);
    }, PREVIEW),
  },
  {
    id: 'generation-match-new-task',
    title: 'ifGenerationMatch is ignored for a new task',
    section: '3.2.2',
    fix: 'Compare generations only if the message names a task.',
    run: onEach(async (link, { settings }) => {
      resultOf((await secondSend(link)).answer);
      const configuration = { ifGenerationMatch: '7' };
      const answer = await link.call('SendMessage', { message: userMessage(settings.prompt), configuration });
      return answer.results[0] ? pass('It is', answer) : fail(describeOutcome(answer), answer);
    }, PREVIEW),
  },
  {
    id: 'long-poll-behind',
    title: 'A poll for a generation that has passed is answered',
    section: '3.2.7',
    fix: 'Answer at once if the task is past currentGeneration.',
    run: onEach(async (link) => {
      const task = await finishedTask(link);
      const currentGeneration = String(requireGeneration(task) - 1n);
      const answer = await link.call('GetTask', { id: task.id, currentGeneration });
      const [read] = answer.results;
      if (!read) return fail(describeOutcome(answer), answer);
      return read.generation === task.generation
        ? pass('It is', answer)
        : fail(`It gave generation ${read.generation ?? 'none'}, not ${task.generation}`, answer);
    }, PREVIEW),
  },
  {
    id: 'long-poll-waits',
    title: 'A poll for the present generation waits for the next',
    section: '3.2.7',
    fix: 'Hold GetTask until the task is past currentGeneration, and then answer it.',
    advisory: true,
    run: onEach(async (link, subject) => {
      const { task, answered, poll, wasHeld } = await watchedAnswer(link, subject);
      const before = requireGeneration(task);
      if (!wasHeld) return fail(`The poll was not held: ${describeOutcome(poll)}`, poll);
      resultOf(answered);
      return BigInt(poll.results[0]?.generation ?? 0) > before
        ? pass('It was held until the task changed', poll)
        : fail('The task changed, and the poll did not bring the change', poll, answered);
    }, PREVIEW),
  },
];

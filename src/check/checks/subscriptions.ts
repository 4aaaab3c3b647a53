import { isDeepStrictEqual } from 'node:util';
import { describeState, isTerminal } from '../../protocol/task-state.ts';
import { type Check, CURRENT, onEach } from '../check.ts';
import { fail, pass, untestable } from '../finding.ts';
import { longTask } from '../scenarios/long-task.ts';
import { describeOutcome, requireCapability, resultOf } from '../scenarios/shared.ts';
import type { Subject } from '../subject.ts';
import type { Answer } from '../wire/answer.ts';
import type { Link } from '../wire/link.ts';
import { lastState } from './streams.ts';

async function subscribed(link: Link, subject: Subject) {
  requireCapability(link, 'streaming');
  const outcome = await longTask(link, subject);
  const streams = outcome.streams as [Answer<'SubscribeToTask'>, Answer<'SubscribeToTask'>];
  if (isTerminal(resultOf(outcome.before).status.state) && streams.some(({ error }) => error))
    untestable('The task ended first. Give a longer --long-prompt');
  return { ...outcome, streams };
}

export const SUBSCRIPTIONS: Check[] = [
  {
    id: 'subscribe-starts-with-task',
    title: 'A subscription begins with the task',
    section: '3.1.6',
    fix: 'Send the current Task at once, without waiting for an update.',
    run: onEach(async (link, subject) => {
      const { id, streams } = await subscribed(link, subject);
      const [best = streams[0]] = streams.filter(({ results }) => results[0]);
      if (best.results[0]?.task?.id === id) return pass('It does', best);
      return fail(best.results[0] ? 'It begins with something else' : describeOutcome(best), best);
    }, CURRENT),
  },
  {
    id: 'subscribe-closes',
    title: 'A subscription tells of the end, and closes',
    section: '3.1.6',
    fix: 'Send the terminal state to every subscriber, and then end the response.',
    run: onEach(async (link, subject) => {
      const { isOver, streams } = await subscribed(link, subject);
      if (!isOver) untestable('The task did not end');
      const [best = streams[0]] = streams.filter(({ results }) => isTerminal(lastState(results)));
      if (best.error && !best.results[0]) untestable(describeOutcome(best), best);
      if (!isTerminal(lastState(best.results))) return fail('It never told that the task had ended', best);
      return best.ending === 'closed' ? pass('It did', best) : fail('It did not close cleanly', best);
    }),
  },
  {
    id: 'subscribers-agree',
    title: 'Two subscribers get the same events',
    section: '3.5.2',
    fix: 'Broadcast each event to every stream of the task.',
    run: onEach(async (link, subject) => {
      const { isOver, streams } = await subscribed(link, subject);
      if (!isOver) untestable('The task did not end');
      const refused = streams.find(({ error, results }) => error && !results[0]);
      if (refused) untestable(`The agent need not take several: ${describeOutcome(refused)}`, refused);
      // They joined at different moments, so one may have more at the start.
      const [one = [], other = []] = streams.map(({ results }) => results.filter(({ task }) => !task));
      const shared = Math.min(one.length, other.length);
      const agree =
        lastState(streams[0].results) === lastState(streams[1].results) &&
        isDeepStrictEqual(one.slice(one.length - shared), other.slice(other.length - shared));
      return agree ? pass('They do', ...streams) : fail('They got different events', ...streams);
    }, CURRENT),
  },
  {
    id: 'task-outlives-stream',
    title: 'A task goes on when a subscriber leaves',
    section: '3.5.2',
    fix: "Do not tie the task's work to a connection.",
    run: onEach(async (link, subject) => {
      requireCapability(link, 'streaming');
      const { left, before } = await longTask(link, subject);
      if (left?.ending !== 'left') return untestable('No subscription was open to leave');
      const { state } = resultOf(before).status;
      const wasStopped = state === 'TASK_STATE_CANCELED' || state === 'TASK_STATE_FAILED';
      return wasStopped
        ? fail(`Afterwards the task is ${describeState(state)}`, left, before)
        : pass('It does', before);
    }),
  },
];

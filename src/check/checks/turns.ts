import { isDeepStrictEqual } from 'node:util';
import { type Check, CURRENT, onEach } from '../check.ts';
import { fail, pass, untestable, warn } from '../finding.ts';
import { describeOutcome, resultOf, scenario, taskIn } from '../scenarios/shared.ts';
import { conversation, plainTask } from '../scenarios/tasks.ts';
import type { Link } from '../wire/link.ts';

/** The task with the longest history that the checker can produce. */
const withHistory = scenario(async (link: Link) => {
  const { id } = link.context.settings.askPrompt ? (await conversation(link)).task : await plainTask(link);
  const answer = await link.call('GetTask', { id, historyLength: 100 });
  return { id, answer, messageIds: resultOf(answer).history?.map(({ messageId }) => messageId) ?? [] };
});

export const TURNS: Check[] = [
  {
    id: 'answer-continues-task',
    title: 'An answer goes on with the task that asked',
    section: '3.4.3',
    fix: 'Give a message with a taskId to that task.',
    run: onEach(async (link) => {
      const { task, answered } = await conversation(link);
      const [result] = answered.results;
      if (!result) return fail(describeOutcome(answered), answered);
      return (result.task?.id ?? result.message?.taskId ?? task.id) === task.id
        ? pass('The same task went on', answered)
        : fail('The answer started another task', answered);
    }),
  },
  {
    id: 'context-inferred',
    title: "An answer with no context gets its task's",
    section: '3.4.3',
    fix: 'Take the contextId from the task when a message has only a taskId.',
    run: onEach(async (link) => {
      const { task, answered } = await conversation(link);
      return taskIn(answered, '--answer').contextId === task.contextId
        ? pass('The context is the same', answered)
        : fail('The task is now in another context', answered);
    }, CURRENT),
  },
  {
    id: 'context-mismatch-refused',
    title: "A message whose context is not its task's is refused",
    section: '3.4.3',
    fix: "Compare the message's contextId with the task's, and answer with invalid parameters.",
    run: onEach(async (link) => {
      const { mismatched } = await conversation(link);
      const verdict = !mismatched.error ? fail : mismatched.error.meaning === 'INTERNAL_ERROR' ? warn : pass;
      return verdict(describeOutcome(mismatched), mismatched);
    }, CURRENT),
  },
  {
    id: 'history-order',
    title: 'History is oldest first, with no message twice',
    section: '4.1.1',
    fix: 'Append each message to the history once.',
    advisory: true,
    run: onEach(async (link) => {
      const { messageIds: sent } = await conversation(link);
      const { messageIds, answer } = await withHistory(link);
      const ours = messageIds.filter((id) => sent.includes(id));
      if (ours.length < 2) untestable('The agent does not keep both messages, and need not', answer);
      return isDeepStrictEqual(ours, sent)
        ? pass('It is', answer)
        : fail('The two messages are swapped or repeated', answer);
    }),
  },
  {
    id: 'history-length-zero',
    title: 'A historyLength of 0 gives no history',
    section: '3.2.4',
    fix: 'Tell 0 from an absent value, and leave history out for 0.',
    run: onEach(async (link) => {
      const { id, messageIds } = await withHistory(link);
      if (messageIds.length === 0) untestable('The task has no history');
      const answer = await link.call('GetTask', { id, historyLength: 0 });
      return resultOf(answer).history ? fail('The history is there', answer) : pass('There is none', answer);
    }, CURRENT),
  },
  {
    id: 'history-length-limit',
    title: 'A historyLength of 1 gives the latest message',
    section: '3.2.4',
    fix: 'Return at most that many messages, from the end.',
    run: onEach(async (link) => {
      const { id, messageIds } = await withHistory(link);
      if (messageIds.length < 2) untestable('The history is too short to cut. Give an --ask-prompt');
      const answer = await link.call('GetTask', { id, historyLength: 1 });
      const { history = [] } = resultOf(answer);
      if (history.length > 1) return fail(`It gave ${history.length} messages`, answer);
      return history.every(({ messageId }) => messageId === messageIds.at(-1))
        ? pass('It gave no more than the latest', answer)
        : fail('It gave an earlier message', answer);
    }),
  },
];

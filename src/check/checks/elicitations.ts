import { quote } from '../../protocol/errors.ts';
import { isOpen } from '../../protocol/v1_1/elicitations.ts';
import { type Check, onEach, PREVIEW } from '../check.ts';
import { fail, listed, pass, untestable } from '../finding.ts';
import { watchedAnswer } from '../scenarios/preview.ts';
import { resultOf } from '../scenarios/shared.ts';

export const ELICITATIONS: Check[] = [
  {
    id: 'elicitation-listed',
    title: 'A task that asks lists an open elicitation',
    section: '3.2.9',
    fix: "Add an elicitation to the status that asks, and merge it into the task's list.",
    // The draft ties no state of a task to its elicitations.
    advisory: true,
    run: onEach(async (link, subject) => {
      const { task, asked } = await watchedAnswer(link, subject);
      return task.elicitations?.some(isOpen) ? pass('It does', asked) : fail('It lists none', asked);
    }, PREVIEW),
  },
  {
    id: 'elicitation-kept',
    title: 'An elicitation stays listed, once, after its answer',
    section: '3.2.9',
    fix: 'Change the state of an elicitation to RESOLVED, and never remove it.',
    run: onEach(async (link, subject) => {
      const { task, asked, answered } = await watchedAnswer(link, subject);
      if (!task.elicitations?.length) return untestable('The task lists no elicitation', asked);
      resultOf(answered);
      const read = await link.call('GetTask', { id: task.id });
      const { elicitations: after = [] } = resultOf(read);
      const problems = task.elicitations.flatMap(({ elicitationId: id }) => {
        const { length } = after.filter(({ elicitationId }) => elicitationId === id);
        return length === 1 ? [] : `${quote(id)} is listed ${length} times`;
      });
      return problems.length > 0 ? fail(listed(problems), read) : pass('It does', read);
    }, PREVIEW),
  },
];

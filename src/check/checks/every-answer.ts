import { onEach, type Scope } from '../check.ts';
import { fail, listed, orSkip, pass, skip } from '../finding.ts';
import { unknownTaskAnswer } from '../scenarios/probe.ts';
import { secondSend } from '../scenarios/tasks.ts';
import { type Answer, isRefusal } from '../wire/answer.ts';
import type { Link } from '../wire/link.ts';

/** Gives what is wrong with an answer, or `undefined` if the rule says nothing about it. */
type AnswerRule = (answer: Answer, link: Link) => string[] | undefined;

/** Applies one rule to every answer that the run has received. */
export function everyAnswer(rule: AnswerRule, scope?: Scope) {
  const run = onEach(async (link) => {
    // So that there is something to look at when the check runs alone.
    await unknownTaskAnswer(link);
    await orSkip(() => secondSend(link));
    // A refusal may come from a proxy, in the proxy's own format.
    const judged = link.answers
      .filter((answer) => !isRefusal(answer) && answer.error?.meaning !== 'RESOURCE_EXHAUSTED')
      .flatMap((answer) => {
        const problems = rule(answer, link);
        return problems ? { answer, problems } : [];
      });
    const faulty = judged.filter(({ problems }) => problems.length > 0);
    if (faulty[0]) return fail(listed(faulty.flatMap(({ problems }) => problems)), faulty[0].answer);
    return judged[0]
      ? pass('It holds for every answer', judged[0].answer)
      : skip('No answer had any to look at');
  }, scope);
  return { phase: 1 as const, run };
}

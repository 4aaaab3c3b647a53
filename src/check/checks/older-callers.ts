/** An agent that speaks 1.1 must still serve those who do not. */
import { type Check, onEach, PREVIEW } from '../check.ts';
import { fail, listed, orSkip, pass, untestable } from '../finding.ts';
import { olderLink, watchedAnswer } from '../scenarios/preview.ts';
import { reachable } from '../scenarios/probe.ts';
import { requireCapability, resultOf } from '../scenarios/shared.ts';
import { plainTask, secondSend } from '../scenarios/tasks.ts';
import type { Subject } from '../subject.ts';
import { type Answer, at } from '../wire/answer.ts';
import type { Link } from '../wire/link.ts';
import { resultFlaws } from '../wire/shape.ts';

function requireOlder(link: Link, subject: Subject): Promise<Link> {
  return reachable(olderLink(link, subject) ?? untestable('No 1.0 interface of this binding was called'));
}

/** The fields that the newer version knows, and the older does not. */
function laterFieldsIn({ operation, payloads }: Answer, older: Link, newer: Link): string[] {
  const unknownTo = ({ version }: Link) =>
    payloads
      .flatMap((payload) => resultFlaws(version, operation, payload))
      .flatMap(({ rule, text }) => (rule === 'unknown' ? text : []));
  const unknownToBoth = new Set(unknownTo(newer));
  return unknownTo(older).filter((path) => !unknownToBoth.has(path));
}

export const OLDER_CALLERS: Check[] = [
  {
    id: 'older-caller-events',
    title: 'A 1.0 subscriber gets no messageUpdate',
    section: '4.2.3',
    fix: 'Send messageUpdate only on calls with A2A-Version 1.1. A 1.0 client cannot read the event.',
    run: onEach(async (link, subject) => {
      requireCapability(link, 'streaming');
      await requireOlder(link, subject);
      const { answered, streams } = await watchedAnswer(link, subject);
      resultOf(answered);
      const stream = streams.older ?? untestable('The subscription ended at the question');
      return stream.payloads.some((event) => at(event, 'messageUpdate') ?? at(event, 'message_update'))
        ? fail('It got one', stream)
        : pass('It got none', stream);
    }, PREVIEW),
  },
  {
    id: 'older-caller-fields',
    title: 'A 1.0 caller gets no field of 1.1',
    section: '3.6.2',
    fix: 'Leave the fields of 1.1 out of answers in 1.0. Strict clients refuse the whole answer.',
    // The drafts count on clients to ignore them.
    advisory: true,
    phase: 1,
    run: onEach(async (link, subject) => {
      const older = await requireOlder(link, subject);
      const read = await older.call('GetTask', { id: (await plainTask(link)).id });
      resultOf(read);
      await orSkip(() => secondSend(older));
      const fieldsIn = (answer: Answer) => (answer.isMalformed ? [] : laterFieldsIn(answer, older, link));
      const faulty = older.answers.find((answer) => fieldsIn(answer).length > 0);
      return faulty ? fail(listed(older.answers.flatMap(fieldsIn)), faulty) : pass('It gets none', read);
    }, PREVIEW),
  },
];

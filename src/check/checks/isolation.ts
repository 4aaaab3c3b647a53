import { isDeepStrictEqual } from 'node:util';
import type { Operation } from '../../protocol/service.ts';
import type { Caller } from '../callers.ts';
import { type Check, CURRENT, onEach } from '../check.ts';
import { fail, pass, skip, untestable, warn } from '../finding.ts';
import { isFromService, unknownTask } from '../scenarios/probe.ts';
import { describeOutcome, requireCapability, resultOf, scenario, userMessage } from '../scenarios/shared.ts';
import { plainTask } from '../scenarios/tasks.ts';
import { isRefusal, outcomeOf } from '../wire/answer.ts';
import type { Link } from '../wire/link.ts';

/** A caller who is refused everything would seem perfectly isolated. */
const secondCaller = scenario(async (link: Link): Promise<Caller> => {
  const { first, second } = link.context.callers;
  if (!second) return untestable('Give a second caller, with --second-bearer or its like');
  if (!second.credentials.trusts(link.url))
    untestable(`Credentials go to ${link.url.origin} only with --trusted-origin`);
  if (isDeepStrictEqual(await first.authFor(link.url), await second.authFor(link.url)))
    untestable('The two callers have the same credentials');
  const answer = await link.call('GetTask', unknownTask(), { as: second });
  if (isRefusal(answer) || !isFromService(link, answer))
    untestable(`The second caller is not served: ${describeOutcome(answer)}`, answer);
  return second;
});

/** To the second caller, the first one's task must look like one that does not exist. */
function hidden(operation: Operation, requestFor: (id: string, link: Link) => object) {
  return onEach(async (link) => {
    const as = await secondCaller(link);
    const control = await link.call(operation, requestFor(unknownTask().id, link), { as });
    const request = requestFor((await plainTask(link)).id, link);
    const leave = new AbortController();
    const answer = await link.call(operation, request, {
      as,
      leave: leave.signal,
      onResult: () => operation === 'SubscribeToTask' && leave.abort(),
    });
    const [real, unknown] = [outcomeOf(answer), outcomeOf(control)];
    if (answer.problem) return skip(describeOutcome(answer), answer);
    if (!answer.error) {
      const isEmpty = real === unknown && isDeepStrictEqual(answer.payloads, control.payloads);
      return isEmpty
        ? skip('Any task id gets this empty success', answer)
        : fail("The second caller was served on the first one's task", answer);
    }
    if (real === unknown) return pass('It looks like a task that does not exist', answer);
    const verdict = isRefusal(answer) ? warn : fail;
    return verdict(
      `The second caller got ${real}, and ${unknown} for a task that does not exist`,
      answer,
      control,
    );
  });
}

const about = (id: string, title: string) => ({
  id,
  title,
  section: '13.1',
  fix: "Store each task's owner, and answer anyone else with TaskNotFoundError before anything else is checked.",
});

export const ISOLATION: Check[] = [
  {
    ...about('isolation-get', 'Another caller cannot read a task'),
    run: hidden('GetTask', (id) => ({ id })),
  },
  {
    ...about('isolation-list', "Another caller's list leaves a task out"),
    fix: 'Filter every list by the authenticated caller.',
    run: onEach(async (link) => {
      const as = await secondCaller(link);
      const { id, contextId } = await plainTask(link);
      const answers = [
        await link.call('ListTasks', { contextId, historyLength: 0 }, { as }),
        await link.call('ListTasks', { pageSize: 100, historyLength: 0 }, { as }),
      ];
      const leak = answers.find((answer) => resultOf(answer).tasks.some((task) => task.id === id));
      return leak
        ? fail("The second caller lists the first one's task", leak)
        : pass('It is not listed', ...answers);
    }, CURRENT),
  },
  {
    ...about('isolation-subscribe', 'Another caller cannot subscribe to a task'),
    run: hidden('SubscribeToTask', (id, link) => {
      requireCapability(link, 'streaming');
      return { id };
    }),
  },
  {
    ...about('isolation-webhooks', "Another caller cannot list a task's webhooks"),
    run: hidden('ListTaskPushNotificationConfigs', (taskId, link) => {
      requireCapability(link, 'pushNotifications');
      return { taskId };
    }),
  },
  {
    ...about('isolation-send', 'Another caller cannot write to a task'),
    run: hidden('SendMessage', (taskId, { context }) => ({
      message: userMessage(context.settings.prompt, { taskId }),
    })),
  },
  {
    ...about('isolation-cancel', 'Another caller cannot cancel a task'),
    run: hidden('CancelTask', (id) => ({ id })),
  },
];

/** The checks that matter most, because SDKs leave these duties to their users. */
import type { Operation } from '../../protocol/service.ts';
import { describeState, isSettled } from '../../protocol/task-state.ts';
import { type Check, OVER_HTTP, onEach } from '../check.ts';
import { type Finding, fail, orSkip, pass, skip, untestable, warn } from '../finding.ts';
import { anonymousProbe, isFromService, probe, unknownTask } from '../scenarios/probe.ts';
import { pushedTask, receivedSettledState } from '../scenarios/push.ts';
import { describeOutcome, requireCapability, userMessage } from '../scenarios/shared.ts';
import { finishedTask } from '../scenarios/tasks.ts';
import type { Subject } from '../subject.ts';
import { isRefusal, outcomeOf } from '../wire/answer.ts';
import { expectError } from '../wire/expect-error.ts';
import type { Link } from '../wire/link.ts';
import { expectRefusal, requiresCredentials } from './refusal.ts';
import { checkPersistence } from './restart.ts';

async function refusesAnonymous(link: Link, { card, callers, settings }: Subject): Promise<Finding> {
  if (Object.keys(card.securitySchemes ?? {}).length === 0 && !requiresCredentials(card))
    untestable('The card declares no authentication');
  const first = await expectRefusal(link, await anonymousProbe(link), 'without credentials');
  if (first.verdict === 'fail' && !requiresCredentials(card))
    return {
      ...first,
      verdict: 'warn',
      detail: 'The card has security schemes, requires none, and serves anyone',
    };
  if (first.verdict !== 'pass') return first;

  // A guard on one route says little about the next. The send names no real task, so it should start nothing.
  const calls: [Operation, object, unknown][] = [
    ['ListTasks', { pageSize: 1, historyLength: 0 }, !link.isLegacy],
    ['SubscribeToTask', unknownTask(), card.capabilities.streaming],
    [
      'SendMessage',
      { message: userMessage(settings.prompt, { taskId: unknownTask().id }) },
      !settings.readOnly,
    ],
    ['CancelTask', unknownTask(), !settings.readOnly],
  ];
  for (const [operation, request] of calls.filter(([, , applies]) => applies)) {
    const answer = await link.call(operation, request, { as: callers.anonymous });
    const found = await expectRefusal(link, answer, 'without credentials');
    if (found.verdict === 'fail') return found;
  }
  return first;
}

async function answers(link: Link): Promise<Finding> {
  const answer = await probe(link);
  if (isRefusal(answer))
    return skip('Something there wants credentials, which hides whether it is the agent', answer);
  return isFromService(link, answer) ? pass('It answers', answer) : fail(describeOutcome(answer), answer);
}

async function readsNoVersionAsLegacy(link: Link): Promise<Finding> {
  const answer = await link.call('GetTask', unknownTask(), { version: null });
  const isServed = isFromService(link, answer) && outcomeOf(answer) === outcomeOf(await probe(link));
  if (link.isLegacy)
    return isServed
      ? pass('A 0.3 call with no version is served', answer)
      : fail(`A 0.3 call with no version got ${outcomeOf(answer)}`, answer);
  const call = `A ${link.version} call with no version`;
  if (isServed) return fail(`${call} is served as ${link.version}`, answer);
  if (answer.error?.meaning === 'VERSION_NOT_SUPPORTED' || answer.http?.headers.get('a2a-version') === '0.3')
    return pass(`${call} is refused, and told why`, answer);
  return warn(`${call} got ${outcomeOf(answer)}, which does not point to the version`, answer);
}

/** An agent that does not even keep the webhook has nothing to deliver to, whatever its address. */
async function keepsConfig(link: Link, taskId: string): Promise<boolean> {
  const { results } = await link.call('ListTaskPushNotificationConfigs', { taskId });
  return (results[0]?.configs.length ?? 0) > 0;
}

async function delivers(link: Link, subject: Subject): Promise<Finding> {
  const { hook, sent, task } = await pushedTask(link, subject);
  if (!task) return fail(`The card declares push, but ${describeOutcome(sent)}`, sent);
  const last = hook.deliveries.at(-1);
  const state = describeState(task.status.state);
  if (last && receivedSettledState(hook))
    return pass(`The webhook heard that the task is ${state}`, sent, last);
  if (!isSettled(task.status.state)) return skip(`The task is still ${state}`, sent);
  const wait = `${subject.settings.briefWaitMs / 1000} s`;
  if (!last && !subject.settings.webhook && (await keepsConfig(link, task.id)))
    return warn(
      `The webhook was stored, and not called within ${wait}. The agent may rightly refuse a loopback address when it delivers. Allow the address there, and name it with --webhook-listen`,
      sent,
    );
  return last
    ? fail(`The webhook was called, but did not hear within ${wait} that the task is ${state}`, sent, last)
    : fail(`The webhook was accepted, and not called within ${wait} of the task being ${state}`, sent);
}

export const ESSENTIALS: Check[] = [
  {
    id: 'auth-enforced',
    title: 'Declared authentication is enforced',
    section: '7.4',
    fix: 'Verify credentials on every route of every binding. Declaring a scheme on the card enforces nothing.',
    run: onEach(refusesAnonymous),
  },
  {
    id: 'extended-card-needs-auth',
    title: 'The extended card needs credentials',
    section: '13.3',
    fix: 'Refuse GetExtendedAgentCard without credentials, or do not offer an extended card.',
    run: onEach(async (link, { callers }) => {
      requireCapability(link, 'extendedAgentCard');
      const answer = await link.call('GetExtendedAgentCard', {}, { as: callers.anonymous });
      return expectRefusal(link, answer, 'without credentials');
    }),
  },
  {
    id: 'missing-version-means-old',
    title: 'A missing A2A-Version means 0.3, and visibly so',
    section: '3.6.2',
    fix: 'Read an absent A2A-Version as 0.3. Answer a 1.0 call that lacks it with VersionNotSupportedError.',
    // The name of a gRPC service says its version.
    run: onEach(readsNoVersionAsLegacy, OVER_HTTP),
  },
  {
    id: 'interfaces-answer',
    title: 'Every interface on the card answers',
    section: '8.3.1',
    fix: 'List only the bindings and versions that are served, each at its real address.',
    async run({ links, unlinked, served }) {
      const found = links.map(async (link) => ({ ...(await orSkip(() => answers(link))), via: link.name }));
      const all = [...(await Promise.all(found)), ...unlinked];
      if (all.length === 0) return fail('The card lists no interface that can be read', served);
      // This check covers every interface, so it cannot pass if one was not called.
      const untried = all.filter(({ verdict, detail }) => verdict === 'skip' && detail !== 'Not chosen');
      return untried.length > 0 ? all.filter(({ verdict }) => verdict !== 'pass') : all;
    },
  },
  {
    id: 'cancel-finished-task',
    title: 'Canceling a finished task gives TaskNotCancelableError',
    section: '3.1.5',
    fix: 'Answer -32002, HTTP 400 or FAILED_PRECONDITION, and never an internal error.',
    run: onEach(async (link) => {
      const { id, status } = await finishedTask(link);
      if (status.state === 'TASK_STATE_CANCELED') untestable('The task was canceled, and may be again');
      return expectError(link, await link.call('CancelTask', { id }), 'TASK_NOT_CANCELABLE');
    }),
  },
  {
    id: 'push-delivered',
    title: 'Push is wired: a webhook hears of the result',
    section: '4.3.3',
    fix: 'Connect a sender to the stored configurations, and refuse an address that will not be called. An agent in a container needs --webhook-listen.',
    run: onEach(delivers),
  },
  {
    id: 'tasks-survive-restart',
    title: 'Tasks outlive the process',
    section: '3.1.3',
    fix: 'Keep tasks in a database. The specification allows losing them, but callers then lose results at every deployment.',
    phase: 2,
    run: checkPersistence,
  },
];

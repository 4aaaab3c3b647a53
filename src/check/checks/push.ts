import { TOKEN_HEADERS } from '../../protocol/push-headers.ts';
import { isTerminal, statusOf } from '../../protocol/task-state.ts';
import { type Check, onEach } from '../check.ts';
import { fail, listed, pass, skip, untestable, warn } from '../finding.ts';
import { longTask } from '../scenarios/long-task.ts';
import { deliveriesOn, eventIn, receivedSettledState, sendWithHook } from '../scenarios/push.ts';
import { describeOutcome, requireCapability, taskIn } from '../scenarios/shared.ts';
import type { Subject } from '../subject.ts';
import { legacyResultProblems } from '../wire/legacy-shape.ts';
import { resultFlaws } from '../wire/shape.ts';

/** How long to wait for a notification that must not arrive, once the expected one has. */
const LATE_DELIVERY_MS = 300;

/** The sender is the same behind every interface, so one is enough. */
async function retries(subject: Subject) {
  const found = await onEach((link) => deliveriesOn(link, subject).then(() => pass('')))(subject);
  const link = subject.links.find(({ name }) =>
    found.some(({ via, verdict }) => via === name && verdict === 'pass'),
  );
  if (!link) return found;
  const { hook, sent } = await sendWithHook(link, subject, true);
  taskIn(sent);
  const { deliveries } = hook;
  const repeat = () => deliveries.slice(1).find(({ text }) => text === deliveries[0]?.text);
  await subject.receiver.until(() => deliveries.length > 0, subject.settings.waitMs);
  await subject.receiver.until(() => repeat() !== undefined);
  const [[refused], again] = [deliveries, repeat()];
  if (!refused) return skip('No notification arrived', sent);
  return again
    ? pass('It came again after a 503', refused, again)
    : fail(`After a 503 it did not come again within ${subject.settings.briefWaitMs / 1000} s`, refused);
}

export const PUSH: Check[] = [
  {
    id: 'push-payload',
    title: "A notification has its version's form",
    section: '4.3.3',
    fix: 'Send a StreamResponse to a webhook that 1.0 registered, and a Task to one that 0.3 did.',
    run: onEach(async (link, subject) => {
      const { deliveries, first, task } = await deliveriesOn(link, subject);
      for (const delivery of deliveries) {
        const event = eventIn(delivery);
        const problems = link.isLegacy
          ? legacyResultProblems('GetTask', delivery.body)
          : resultFlaws(link.version, 'SubscribeToTask', delivery.body).flatMap(({ rule, text }) =>
              rule === 'unknown' ? [] : text,
            );
        // 0.3 gives the form only in an example.
        if (problems[0] && link.isLegacy)
          return warn(`It is not a 0.3 Task: ${listed(problems, 2)}`, delivery);
        if (problems[0]) return fail(`It is not a StreamResponse: ${listed(problems, 2)}`, delivery);
        const id = event?.task?.id ?? (event?.statusUpdate ?? event?.artifactUpdate)?.taskId;
        if (id !== undefined && id !== task.id) return fail('It is about another task', delivery);
      }
      return pass('It has', first);
    }),
  },
  {
    id: 'push-credentials',
    title: 'A notification carries the configured credentials',
    section: '4.3.3',
    fix: 'Send Authorization with the scheme and credentials of the configuration.',
    run: onEach(async (link, subject) => {
      const { deliveries, first, config } = await deliveriesOn(link, subject);
      const wanted = `bearer ${config.authentication.credentials}`;
      const bare = deliveries.find(({ headers }) => headers.authorization?.toLowerCase() !== wanted);
      return bare ? fail('Its Authorization header is missing or wrong', bare) : pass('It does', first);
    }),
  },
  {
    id: 'push-token',
    title: 'A notification carries the configured token',
    section: '4.3.1',
    fix: `Send the token in ${TOKEN_HEADERS.join(' or ')}.`,
    // Revision 1.0.1 keeps the field, and no longer shows a header for it.
    advisory: true,
    run: onEach(async (link, subject) => {
      const { deliveries, first, config } = await deliveriesOn(link, subject);
      const bare = deliveries.find(
        ({ headers }) => !TOKEN_HEADERS.some((name) => headers[name.toLowerCase()] === config.token),
      );
      return bare ? fail('It has the token in neither header', bare) : pass('It does', first);
    }),
  },
  {
    id: 'push-order',
    title: 'Notifications arrive in order',
    section: '3.5.2',
    fix: "Send a webhook's next notification only once the one before is acknowledged.",
    run: onEach(async (link, subject) => {
      const { deliveries } = await deliveriesOn(link, subject);
      await subject.receiver.until(() => false, LATE_DELIVERY_MS);
      // A repeat is allowed, and tells nothing of order.
      const fresh = deliveries.filter(
        ({ text }, index) => deliveries.findIndex((one) => one.text === text) === index,
      );
      if (fresh.length < 2) untestable('Only one notification arrived');
      const ends = fresh.map((delivery) => {
        const event = eventIn(delivery);
        return isTerminal((event && statusOf(event)?.state) ?? 0);
      });
      return ends.includes(true) && ends.lastIndexOf(false) > ends.indexOf(true)
        ? fail('An update arrived after the terminal state', ...fresh)
        : pass('They do', ...fresh);
    }),
  },
  {
    id: 'push-retried',
    title: 'A failed notification is sent again',
    section: '13.2',
    fix: 'Keep notifications until they are acknowledged, and retry with backoff.',
    advisory: true,
    run: retries,
  },
  {
    id: 'push-stops-after-delete',
    title: 'A deleted webhook hears no more',
    section: '3.1.10',
    fix: 'Read the configurations when an event happens, not when the task starts.',
    run: onEach(async (link, subject) => {
      requireCapability(link, 'pushNotifications');
      const { hooks } = await longTask(link, subject);
      if ('verdict' in hooks) return hooks;
      const { kept, deleted, deletion } = hooks;
      if (deletion.error) untestable(describeOutcome(deletion), deletion);
      if (!(await subject.receiver.until(() => receivedSettledState(kept.hook))))
        untestable('The webhook that was kept did not hear of the end either');
      const late = await subject.receiver.until(() => receivedSettledState(deleted.hook), LATE_DELIVERY_MS);
      return late
        ? fail('It heard of the end', deletion, ...deleted.hook.deliveries)
        : pass('Only the webhook that was kept heard of the end', deletion);
    }),
  },
];

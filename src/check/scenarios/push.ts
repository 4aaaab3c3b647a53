import { randomUUID } from 'node:crypto';
import { quote } from '../../protocol/errors.ts';
import { streamResponse } from '../../protocol/object-schemas.ts';
import { isSettled, statusOf } from '../../protocol/task-state.ts';
import type { StreamResponse } from '../../protocol/types.ts';
import { JSON_DIALECT } from '../../protocol/v0_3/json-dialect.ts';
import { untestable } from '../finding.ts';
import type { Delivery, Hook } from '../receiver.ts';
import type { Subject } from '../subject.ts';
import type { Answer } from '../wire/answer.ts';
import type { Link } from '../wire/link.ts';
import { requireCapability, resultOf, scenario, taskIn, userMessage } from './shared.ts';
import { plainTask, pollUntilSettled } from './tasks.ts';

const ABOUT_ADDRESS = /loopback|localhost|127\.0\.0\.1|private|ssrf|https\b(?!:)|\b(url|address|host)\b/i;

/** §13.2 tells agents to refuse private addresses, so a refusal is no fault. Nor does it show that push works. */
function skipIfAddressRefused(answer: Answer): void {
  const { error } = answer;
  if (!error || (error.meaning !== 'INVALID_PARAMS' && !ABOUT_ADDRESS.test(error.message))) return;
  untestable(
    `The agent refuses the receiver's address (${quote(error.message.replace(/^Invalid parameters: \S+ /, ''))}). Allow it there, or give --webhook-url`,
    answer,
  );
}

/** Reads a delivery as a 1.0 event, whichever version it was written in. */
export function eventIn({ body }: Delivery): StreamResponse | undefined {
  return (
    streamResponse.safeParse(body).data ??
    streamResponse.safeParse(JSON_DIALECT.readResult('SubscribeToTask', body)).data
  );
}

export function receivedSettledState({ deliveries }: Hook): boolean {
  return deliveries.some((delivery) =>
    isSettled(statusOf(eventIn(delivery) ?? ({} as StreamResponse))?.state ?? 0),
  );
}

export async function create(link: Link, { receiver }: Subject, taskId: string) {
  requireCapability(link, 'pushNotifications');
  const hook = await receiver.open();
  const created = await link.call('CreateTaskPushNotificationConfig', {
    ...hook.config,
    taskId,
    id: randomUUID(),
  });
  skipIfAddressRefused(created);
  return { hook, created };
}

const idOf = (created: Answer<'CreateTaskPushNotificationConfig'>) =>
  resultOf(created).id ?? untestable('The new configuration has no id', created);

export async function register(link: Link, subject: Subject, taskId: string) {
  const { hook, created } = await create(link, subject, taskId);
  return { hook, id: idOf(created) };
}

export async function sendWithHook(link: Link, { receiver, settings }: Subject, failsOnce = false) {
  requireCapability(link, 'pushNotifications');
  if (settings.readOnly) untestable('Read-only mode does not call SendMessage');
  const hook = await receiver.open(failsOnce);
  const configuration = { returnImmediately: true, taskPushNotificationConfig: hook.config };
  const sent = await link.call('SendMessage', { message: userMessage(settings.prompt), configuration });
  skipIfAddressRefused(sent);
  return { hook, sent };
}

/** A task with a webhook from its start. */
export const pushedTask = scenario(async (link: Link, subject: Subject) => {
  const { hook, sent } = await sendWithHook(link, subject);
  if (sent.error?.meaning === 'PUSH_NOTIFICATION_NOT_SUPPORTED') return { hook, sent };
  const task = await pollUntilSettled(link, taskIn(sent).id);
  await subject.receiver.until(() => receivedSettledState(hook));
  return { hook, sent, task };
});

export async function deliveriesOn(link: Link, subject: Subject) {
  const { hook, task } = await pushedTask(link, subject);
  const [first] = hook.deliveries;
  return first && task ? { ...hook, first, task } : untestable('No notification arrived');
}

export const newConfig = scenario(async (link: Link, subject: Subject) => {
  requireCapability(link, 'pushNotifications');
  const task = await plainTask(link);
  return { task, ...(await create(link, subject, task.id)) };
});

/** One configuration is read, listed, and deleted twice. */
export const configLifecycle = scenario(async (link: Link, subject: Subject) => {
  const { task, hook, created } = await newConfig(link, subject);
  const name = { taskId: task.id, id: idOf(created) };
  return {
    url: hook.config.url,
    read: await link.call('GetTaskPushNotificationConfig', name),
    listed: await link.call('ListTaskPushNotificationConfigs', { taskId: task.id }),
    deleted: await link.call('DeleteTaskPushNotificationConfig', name),
    readAfter: await link.call('GetTaskPushNotificationConfig', name),
    deletedAgain: await link.call('DeleteTaskPushNotificationConfig', name),
  };
});

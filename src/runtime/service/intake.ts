import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'safe-stable-stringify';
import { withoutInReplyTo } from '../../protocol/questions.ts';
import { type CallContext, ownerOf } from '../../protocol/service.ts';
import type { SendMessageRequest } from '../../protocol/types.ts';
import { requirePush } from '../../push/operations.ts';
import type { NewWebhook } from '../../store/webhook-store.ts';
import { hash } from '../../support/hash.ts';
import type { Send } from '../driver.ts';
import { TaskReader } from '../log/task-reader.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import type { CallerLimit } from './caller-limit.ts';
import type { DirectReplies } from './direct-replies.ts';

/** What one agent needs in order to take in messages. */
export interface Intake {
  scheduler: Scheduler;
  callerLimit: CallerLimit;
  replies: DirectReplies;
}

export interface IncomingSend extends Send {
  /** The same for every retry of this send. Absent if deduplication is off. */
  sendKey: string | undefined;
  webhook: NewWebhook | undefined;
}

const JOIN_POLL_MS = 25;

export async function prepareSend(
  { driver, services }: Scheduler,
  request: SendMessageRequest,
  context: CallContext,
): Promise<IncomingSend> {
  const { message, configuration, metadata } = request;
  const { caller, tenant, extensions, trace } = context;
  const scope = { agent: driver.id, owner: ownerOf(caller, tenant) };
  const { acceptedOutputModes, taskPushNotificationConfig: inline } = configuration ?? {};
  return {
    request,
    context,
    scope,
    input: { caller, tenant, extensions, acceptedOutputModes, metadata, trace, version: driver.version },
    // A retry may name a later question than the first send did, so `inReplyTo` is left out.
    // Stored tasks depend on this hash. Its 132 bits keep the index of sends small.
    sendKey: services.deduplicate
      ? hash('sha256', stringify([scope.agent, scope.owner, withoutInReplyTo(message)]), 'base64url').slice(
          0,
          22,
        )
      : undefined,
    webhook: inline && (await requirePush(services.push).prepareInline(inline, context.version)),
  };
}

/** If this send is a retry, gives a reader on the task that the first one went to. */
export async function joinEarlierSend(
  scheduler: Scheduler,
  send: IncomingSend,
): Promise<TaskReader | undefined> {
  const { taskLog, push } = scheduler.services;
  const taskId = send.sendKey && (await taskLog.store.findSend(send.sendKey));
  if (!taskId) return undefined;
  // The first send may be on another replica, and still waiting to hear whether it has a task.
  while (scheduler.driver.provisional) {
    const head = await taskLog.store.head(taskId);
    if (!head) return undefined;
    // Until a provisional task is acknowledged, its log holds only its creation.
    if (head.seq > 1) break;
    await sleep(JOIN_POLL_MS);
    send.context.signal.throwIfAborted();
  }
  // A retry may bring a webhook that the first send lacked.
  if (send.webhook) await push?.put(taskId, send.webhook);
  return TaskReader.open(taskLog, taskId, send.request.configuration?.historyLength);
}

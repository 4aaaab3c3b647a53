import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'safe-stable-stringify';
import { withoutInReplyTo } from '../../protocol/questions.ts';
import { type CallContext, ownerOf } from '../../protocol/service.ts';
import type { ChunkFields, LiveInput } from '../../protocol/v1_1/live.ts';
import { protocolOf } from '../../protocol/versions.ts';
import { requirePush } from '../../push/operations.ts';
import type { TaskView } from '../../store/task-store.ts';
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
  /** How the caller is to be given the task. */
  view: TaskView;
  /** Taken out of the message, since they are stored beside it. */
  elicitationIds: string[] | undefined;
  /** Set if the message stands for a chunk of an artifact. */
  chunk: ChunkFields | undefined;
}

const JOIN_POLL_MS = 25;

export function viewOf(
  { version }: CallContext,
  lengths?: Pick<TaskView, 'historyLength' | 'timelineLength'>,
): TaskView {
  return {
    artifacts: true,
    inPieces: true,
    historyLength: lengths?.historyLength,
    timeline: protocolOf(version).hasTimeline,
    timelineLength: lengths?.timelineLength,
  };
}

/** A live stream's inputs are always deduplicated, since they are sent again after a cut. */
export async function prepareSend(
  { driver, services }: Scheduler,
  given: LiveInput,
  context: CallContext,
  isLive: boolean,
): Promise<IncomingSend> {
  const { elicitationIds } = given.message;
  const request = elicitationIds
    ? { ...given, message: { ...given.message, elicitationIds: undefined } }
    : given;
  const { message, configuration, metadata, chunk } = request;
  const { caller, tenant, extensions, trace } = context;
  const scope = { agent: driver.id, owner: ownerOf(caller, tenant) };
  const { acceptedOutputModes, taskPushNotificationConfig: inline } = configuration ?? {};
  // A chunk's id need only be unique in its artifact.
  const identity = [
    scope.agent,
    scope.owner,
    withoutInReplyTo(message),
    ...(chunk ? [chunk.artifact.artifactId] : []),
  ];
  return {
    request,
    context,
    scope,
    view: viewOf(context, configuration),
    elicitationIds,
    chunk,
    input: { caller, tenant, extensions, acceptedOutputModes, metadata, trace, version: driver.version },
    // A retry may name a later question than the first send did, so `inReplyTo` is left out.
    // Stored tasks depend on this hash. Its 132 bits keep the index of sends small.
    sendKey:
      services.deduplicate || isLive
        ? hash('sha256', stringify(identity), 'base64url').slice(0, 22)
        : undefined,
    webhook: inline && (await requirePush(services.push).prepareInline(inline, context.version)),
  };
}

/** If this send is a retry, gives the id of the task that the first one went to. */
export async function findEarlierSend(scheduler: Scheduler, send: IncomingSend): Promise<string | undefined> {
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
  return taskId;
}

/** As `findEarlierSend`, but it gives a reader on that task. */
export async function joinEarlierSend(
  scheduler: Scheduler,
  send: IncomingSend,
): Promise<TaskReader | undefined> {
  const taskId = await findEarlierSend(scheduler, send);
  return taskId === undefined ? undefined : TaskReader.open(scheduler.services.taskLog, taskId, send.view);
}

import type { StreamPosition } from '../../bindings/transport.ts';
import { once, TaskFollower } from '../../client/task-follower.ts';
import type { FileHost } from '../../files/files.ts';
import { hasReason, isRetryable } from '../../protocol/errors.ts';
import { failureEvent } from '../../protocol/events.ts';
import { hasAnswer, outputOf } from '../../protocol/parts.ts';
import { questionIdOf } from '../../protocol/questions.ts';
import { isSettled, isTerminal } from '../../protocol/task-state.ts';
import type { Message, StreamResponse, Task, TaskStatus } from '../../protocol/types.ts';
import type { TaskReads, Turn, TurnInput } from '../../runtime/driver.ts';
import { Mirror } from '../mirror.ts';
import { RelayedFiles } from './files.ts';
import { type Link, linkMemo } from './link.ts';
import { inbound, outbound } from './outbound.ts';
import type { Upstream } from './upstream.ts';
import type { UpstreamClient } from './upstream-client.ts';
import { FileNotCopied, forLog } from './upstream-errors.ts';

/** `failingSince` is when the current outage of the upstream began. */
type RelayInput = TurnInput & { failingSince?: number };

const FORGOTTEN = 'The upstream agent no longer knows this task. It may have been restarted.';

/** A longer outage is waited out in the queue, where the task holds no worker slot. */
const HOLD_THROUGH_MS = 3000;

/** A waiting task is polled less and less often. Authorization may come by another way at any moment (§7.6.1). */
function nextPollMs({ state }: TaskStatus, waitedMs: number): number {
  const [least, most] = state === 'TASK_STATE_AUTH_REQUIRED' ? [250, 60_000] : [2000, 3600_000];
  return Math.ceil(Math.min(Math.max(waitedMs / 4, least), most) * (1 - Math.random() / 4));
}

export const asksAuthorization = ({ statusUpdate }: StreamResponse) =>
  statusUpdate?.status.state === 'TASK_STATE_AUTH_REQUIRED';

/** What every turn of a remote agent's task does: send, follow, and end the turn as the upstream's task stands. */
export class Relay {
  readonly upstream: Upstream;
  readonly turn: Turn;
  readonly store: TaskReads;
  readonly client: UpstreamClient;
  readonly mirror: Mirror;
  readonly files: RelayedFiles;
  /** Our id for each of the upstream's tasks that the caller knows. */
  readonly references = new Map<string, string>();
  link: Link | undefined;
  #failingSince: number | undefined;
  /** What the stream of our own send ended with, which is the agent's word on its work. */
  #sendFailure: unknown;

  /** `known` is absent in a task's first turn. */
  constructor(
    upstream: Upstream,
    turn: Turn,
    store: TaskReads,
    host: FileHost,
    known?: { link: Link; stored: Task },
  ) {
    const { caller, tenant, extensions } = turn.input;
    this.upstream = upstream;
    this.turn = turn;
    this.store = store;
    this.client = upstream.for({ caller, tenant, extensions, trace: turn.traced.headers }, known?.link.url);
    this.mirror = new Mirror(turn, known?.stored, (message) => inbound(message, turn, this.references));
    this.mirror.joinsText = upstream.settings.join;
    const { id: taskId, agent, owner } = turn;
    this.files = new RelayedFiles(upstream, this.client, host, {
      taskId,
      agent,
      owner,
      signal: turn.signal,
      retry: (call) => turn.withRetry(call),
    });
    this.link = known?.link;
    this.#failingSince = (turn.input as RelayInput).failingSince;
    if (known) this.references.set(known.link.taskId, turn.id);
  }

  remember(link: Link): void {
    this.link = link;
    this.references.set(link.taskId, this.turn.id);
    this.turn.writer.remember(linkMemo(link));
  }

  async fetch(signal = this.turn.signal): Promise<Task> {
    await this.client.ready();
    const task = await this.client.call('GetTask', { id: (this.link as Link).taskId }, { signal });
    this.#failingSince = undefined;
    return task;
  }

  /** The message goes up once the follower is read. */
  async send(given: Message, to: Partial<Link>): Promise<TaskFollower> {
    const { turn, client } = this;
    const { acceptedOutputModes, metadata } = turn.input;
    const { signal } = turn;
    const { message: inTheirIds, references } = await turn.withRetry(() =>
      outbound(this.store, turn, given, to),
    );
    for (const [theirs, ours] of references) this.references.set(theirs, ours);
    const message = await this.files.outbound(inTheirIds);
    // A process that wakes from a pause must not send what another has taken over.
    await turn.confirmLease();
    // A poll cannot tell the old question from a new one, so an answer waits for its result.
    const isAnswer = to.taskId !== undefined;
    const request = {
      message,
      metadata,
      configuration: { acceptedOutputModes, returnImmediately: !client.canStream && !isAnswer },
    };
    if (!client.canStream)
      return this.#follower(() => once(() => client.call('SendMessage', request, { signal })));
    const open = (position: StreamPosition) =>
      this.#watched(client.stream('SendStreamingMessage', request, { signal, position }));
    return this.#follower(open, isAnswer ? message.messageId : undefined);
  }

  /** Mirrors the rest of the events. The upstream may keep a stream open for days of AUTH_REQUIRED, so that ends it. */
  async follow(follower: TaskFollower): Promise<void> {
    for await (const event of follower) {
      const backlog = this.mirror.apply(await this.files.inbound(event));
      if (backlog) await backlog;
      if (asksAuthorization(event)) break;
    }
    // A bare Message answered the answer, and said nothing of the task.
    if (!follower.task) return this.followFrom(await this.fetch());
    const { id: taskId, contextId } = follower.task;
    if (this.link && taskId !== this.link.taskId) this.remember({ ...this.link, taskId, contextId });
    await this.#endTurn(follower.task);
  }

  async followFrom(task: Task): Promise<void> {
    if (!isSettled(task.status.state)) return this.follow(this.#follower(() => once(async () => ({ task }))));
    this.mirror.apply(await this.files.inbound({ task }));
    await this.#endTurn(task);
  }

  /** Ends the turn with `event`, or with the status that the task has had since `status.timestamp`. */
  async wait(status: TaskStatus, event?: StreamResponse): Promise<void> {
    const { caller, tenant, extensions } = this.turn.input;
    const waitedMs = event ? 0 : Date.now() - Date.parse(status.timestamp as string);
    await this.turn.pause({
      delayMs: nextPollMs(status, waitedMs),
      input: { caller, tenant, extensions },
      status: event,
    });
  }

  /** After a failure to follow a task that the upstream has acknowledged. */
  async recover(error: unknown): Promise<void> {
    const { turn } = this;
    if (turn.over) return this.#stopOrphan();
    if (hasReason(error, 'TASK_NOT_FOUND')) return turn.end(failureEvent(turn, FORGOTTEN));
    if (this.#failingSince === undefined)
      turn.log.warn({ err: forLog(error), taskId: turn.id }, 'lost touch with an upstream task');
    if (error instanceof FileNotCopied) return this.#giveUp(error);
    if (error === this.#sendFailure || hasReason(error, 'INVALID_AGENT_RESPONSE')) {
      const theirs = await this.fetch().catch(() => undefined);
      // If the stored task has no output, the event that could not be read may have been the answer.
      const isLost =
        hasReason(error, 'INVALID_AGENT_RESPONSE') &&
        theirs?.status.state === 'TASK_STATE_COMPLETED' &&
        !outputOf(theirs).some(hasAnswer);
      return theirs && isSettled(theirs.status.state) && !isLost
        ? this.followFrom(theirs)
        : this.#giveUp(error);
    }
    const failingSince = this.#failingSince ?? Date.now();
    const failingMs = Date.now() - failingSince;
    if (failingMs >= this.upstream.settings.reconnectTimeoutMs) return this.#giveUp(error);
    const input: RelayInput = { ...turn.input, failingSince };
    await turn.pause({ delayMs: Math.min(100 + failingMs, 5000), input });
  }

  async *#watched(events: AsyncIterable<StreamResponse>): AsyncGenerator<StreamResponse> {
    try {
      yield* events;
    } catch (error) {
      if (!isRetryable(error)) this.#sendFailure = error;
      throw error;
    }
  }

  #follower(
    first: (position: StreamPosition) => AsyncIterable<StreamResponse>,
    messageId?: string,
  ): TaskFollower {
    const { client: remote, turn } = this;
    const reconnectTimeoutMs = Math.min(this.upstream.settings.reconnectTimeoutMs, HOLD_THROUGH_MS);
    return new TaskFollower(first, {
      remote,
      until: 'turn',
      signal: turn.signal,
      canStream: remote.canStream,
      notesMayAnswer: remote.notesMayAnswer,
      reconnectTimeoutMs,
      messageId,
    });
  }

  async #endTurn(theirs: Task): Promise<void> {
    const task = await this.files.inbound(theirs);
    const event = this.mirror.settled(task, (value) => this.upstream.concealer.json(value));
    if (isTerminal(task.status.state)) return this.turn.end(event);
    if (this.link) this.remember({ ...this.link, question: questionIdOf(task.status) });
    return this.wait(task.status, event);
  }

  async #giveUp(error: unknown): Promise<void> {
    await this.turn.end(
      failureEvent(this.turn, `${this.upstream.explain(error).message}. Its work may be incomplete.`),
    );
    await this.#stopOrphan();
  }

  /** Work whose task has failed or been erased here is of use to nobody. */
  async #stopOrphan(): Promise<void> {
    const { id: taskId, log } = this.turn;
    try {
      const { state = 'TASK_STATE_FAILED' } = (await this.store.head(taskId)) ?? {};
      if (state === 'TASK_STATE_FAILED')
        await this.client.call('CancelTask', { id: (this.link as Link).taskId }, {});
    } catch (error) {
      log.debug({ err: forLog(error), taskId }, 'did not cancel the upstream task');
    }
  }
}

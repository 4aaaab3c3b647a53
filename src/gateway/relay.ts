import { setImmediate as nextTick } from 'node:timers/promises';
import type { StreamPosition } from '../bindings/transport.ts';
import { pause } from '../client/pause.ts';
import type { Remote } from '../client/remote-agent.ts';
import { mayPass, once, TaskFollower } from '../client/task-follower.ts';
import { A2AError, aboutTask } from '../protocol/errors.ts';
import { isInterrupted, isSettled, isTerminal, statusOf } from '../protocol/task-state.ts';
import type { Message, Metadata, StreamResponse, Task, TaskStatus } from '../protocol/types.ts';
import type { RequestFacts } from '../runtime/agent-request.ts';
import { agentMessage, failureEvent, statusEvent } from '../runtime/events.ts';
import { readSnapshot } from '../runtime/task-reader.ts';
import type { Turn } from '../runtime/turn.ts';
import { storeUnavailable, type TaskStore } from '../store/task-store.ts';
import type { NewWebhook } from '../store/webhook-store.ts';
import { type Link, linkMemo, readLink } from './link.ts';
import { Mirror } from './mirror.ts';
import { earlierContext, inbound, outbound } from './outbound.ts';
import type { Upstream } from './upstream.ts';
import { hasReason, wasRefused } from './upstream-errors.ts';

/** A send that waits to hear what the upstream makes of its message. */
export interface Opening {
  /** Whether the caller named the conversation, which may then have earlier tasks. */
  continues: boolean;
  webhook: NewWebhook | undefined;
  resolve(outcome: { message: Message } | { metadata: Metadata | undefined }): void;
  reject(error: unknown): void;
}

const FORGOTTEN = 'The upstream agent no longer knows this task. It may have been restarted.';
const CUT_OFF =
  'The gateway stopped before the upstream agent acknowledged the task, so its work may or may not have been done.';

/** A waiting task is looked at ever more rarely. Authorization may come by another way at any moment (§7.6.1). */
function nextLookMs({ state }: TaskStatus, waitedMs: number): number {
  const [least, most] = state === 'TASK_STATE_AUTH_REQUIRED' ? [250, 60_000] : [2000, 3600_000];
  return Math.ceil(Math.min(Math.max(waitedMs / 4, least), most));
}

/** One turn of a remote agent's task: it sends the turn's message at most once, and mirrors what comes of it. */
export class Relay {
  readonly #upstream: Upstream;
  readonly #turn: Turn;
  readonly #facts: RequestFacts;
  readonly #store: TaskStore;
  readonly #remote: Remote;
  #mirror!: Mirror;
  #link: Link | undefined;

  constructor(upstream: Upstream, turn: Turn, facts: RequestFacts) {
    const { caller, tenant, extensions } = facts;
    this.#upstream = upstream;
    this.#turn = turn;
    this.#facts = facts;
    this.#store = facts.store;
    this.#remote = upstream.for({ caller, tenant, extensions, trace: turn.traced.headers });
  }

  /** The first turn. If the upstream replies directly or refuses, there was never a task, and ours is discarded. */
  async open(opening: Opening): Promise<void> {
    const turn = this.#turn;
    const task = { ...this.#facts.scope, id: turn.id, contextId: turn.contextId };
    const status = { state: 'TASK_STATE_SUBMITTED', timestamp: new Date().toISOString() } as const;
    this.#mirror = new Mirror(turn, { id: turn.id, status });
    try {
      const contextId = opening.continues
        ? await turn.persist(() => earlierContext(this.#store, task))
        : undefined;
      const follower = await this.#send(this.#facts.message, { contextId });
      const events = follower[Symbol.asyncIterator]();
      const first: StreamResponse = (await events.next()).value;
      if (first.message) {
        await events.return?.();
        await this.#discard();
        return opening.resolve({
          message: inbound(first.message, { contextId: turn.contextId }, this.#mirror.references),
        });
      }
      const { id: taskId, contextId: theirs, metadata } = follower.task as Task;
      this.#remember({ taskId, contextId: theirs });
      if (opening.webhook) turn.writer.register(opening.webhook);
      this.#mirror.snapshot(metadata, opening.webhook !== undefined);
      this.#mirror.working();
      this.#mirror.apply(first);
      // Whatever else has arrived by the next tick shares the commit.
      void nextTick()
        .then(() => turn.writer.flush())
        .then((done) =>
          done ? opening.resolve({ metadata }) : opening.reject(storeUnavailable(turn.refusal)),
        );
      await this.#follow(
        follower,
        first.statusUpdate?.status.state === 'TASK_STATE_AUTH_REQUIRED' ? [] : follower,
      );
    } catch (error) {
      await (this.#link ? this.#recover(error) : this.#failOpening(opening, error));
    }
  }

  /** Any later turn: one that brings an answer, looks at a waiting task, or takes over from one that was cut off. */
  async resume(): Promise<void> {
    const turn = this.#turn;
    const [link, { task: stored }] = await turn.persist(() =>
      Promise.all([readLink(this.#store, turn.id), readSnapshot(this.#store, turn.id, { artifacts: true })]),
    );
    if (!link) return turn.end(failureEvent(turn, CUT_OFF));
    this.#link = link;
    this.#mirror = new Mirror(turn, stored);
    this.#mirror.references.set(link.taskId, turn.id);
    const { answerAfter } = turn.input;
    try {
      const theirs = await (isInterrupted(stored.status.state)
        ? this.#movedOn(stored.status)
        : this.#fetchPatiently());
      if (!theirs) return await this.#wait(stored.status);
      this.#mirror.working();
      const hasAnswer =
        answerAfter !== undefined && answerAfter !== link.answered && !isTerminal(theirs.status.state);
      await (hasAnswer ? this.#answer(answerAfter, theirs) : this.#followFrom(theirs));
    } catch (error) {
      await this.#recover(error);
    }
  }

  async #send(given: Message, link: Partial<Link>): Promise<TaskFollower> {
    const { id, contextId, signal } = this.#turn;
    const { scope, acceptedOutputModes, metadata } = this.#facts;
    const { message, references } = await this.#turn.persist(() =>
      outbound(this.#store, { ...scope, id, contextId }, given, link),
    );
    for (const [theirs, ours] of references) this.#mirror.references.set(theirs, ours);
    // A process that wakes from a pause must not send what another has taken over.
    if (this.#turn.inDoubt) await this.#turn.confirmLease();
    const { canStream } = this.#upstream;
    // A poll cannot tell the old question from a new one, so an answer waits for its result.
    const patient = link.taskId !== undefined;
    const configuration = { acceptedOutputModes, returnImmediately: !canStream && !patient };
    const request = { message, configuration, metadata };
    return this.#follower(
      (position) =>
        canStream
          ? this.#remote.stream('SendStreamingMessage', request, { signal, position })
          : once(() => this.#remote.call('SendMessage', request, { signal, patient })),
      patient && canStream ? message.messageId : undefined,
    );
  }

  async #answer(answerAfter: number, theirs: Task): Promise<void> {
    const turn = this.#turn;
    const link = this.#link as Link;
    const answer = await turn.persist(() => this.#messageAfter(answerAfter));
    this.#remember({ ...link, answered: answerAfter });
    if (!(await turn.writer.flush())) return;
    const follower = await this.#send(answer, link);
    try {
      await this.#follow(follower);
    } catch (error) {
      if (follower.task || turn.over || hasReason(error, 'TASK_NOT_FOUND')) throw error;
      if (!wasRefused(error) || !isInterrupted(theirs.status.state))
        return this.#followFrom(await this.#fetchPatiently());
      const text = `The answer was not taken, and may be sent again as a new message. ${this.#upstream.explain(error).message}`;
      await this.#wait(theirs.status, statusEvent(turn, theirs.status.state, agentMessage(turn, [{ text }])));
    }
  }

  async #messageAfter(seq: number): Promise<Message> {
    const events = await this.#store.events(this.#turn.id, seq, 1);
    if (events.length === 0)
      throw new Error(`The log of task ${this.#turn.id} lacks the answer to a question`);
    return events.find(({ message }) => message)?.message ?? this.#messageAfter(seq + events.length);
  }

  #follower(
    first: (position: StreamPosition) => AsyncIterable<StreamResponse>,
    messageId?: string,
  ): TaskFollower {
    const { canStream, settings } = this.#upstream;
    const { reconnectTimeoutMs } = settings;
    return new TaskFollower(first, {
      remote: this.#remote,
      until: 'turn',
      signal: this.#turn.signal,
      canStream,
      reconnectTimeoutMs,
      messageId,
    });
  }

  async #followFrom(task: Task): Promise<void> {
    if (!isSettled(task.status.state))
      return this.#follow(this.#follower(() => once(async () => ({ task }))));
    this.#mirror.apply({ task });
    await this.#settle(task);
  }

  async #follow(
    follower: TaskFollower,
    events: AsyncIterable<StreamResponse> | [] = follower,
  ): Promise<void> {
    for await (const event of events) {
      const backlog = this.#mirror.apply(event);
      if (backlog) await backlog;
      // The upstream may keep its stream open for days now. Looking at the task from time to time holds no place.
      if (event.statusUpdate && statusOf(event)?.state === 'TASK_STATE_AUTH_REQUIRED') break;
    }
    if (Array.isArray(events)) await follower[Symbol.asyncIterator]().return?.();
    // A bare Message answered the answer, and said nothing of the task.
    if (!follower.task) return this.#followFrom(await this.#fetchPatiently());
    const { id: taskId, contextId } = follower.task;
    if (taskId !== this.#link?.taskId) this.#remember({ ...this.#link, taskId, contextId });
    await this.#settle(follower.task);
  }

  #settle(task: Task): Promise<void> {
    const event = this.#mirror.settled(task, this.#upstream.concealer);
    return isTerminal(task.status.state) ? this.#turn.end(event) : this.#wait(task.status, event);
  }

  /** Ends the turn with `event`, or with the status that the task has had since `status.timestamp`. */
  #wait(status: TaskStatus, event?: StreamResponse): Promise<void> {
    const { caller, tenant, extensions } = this.#facts;
    const waitedMs = event ? 0 : Date.now() - Date.parse(status.timestamp as string);
    return this.#turn.endUntil(nextLookMs(status, waitedMs), { caller, tenant, extensions }, event);
  }

  async #fetch(): Promise<Task> {
    await this.#upstream.ready();
    return this.#remote.call('GetTask', { id: (this.#link as Link).taskId }, { signal: this.#turn.signal });
  }

  async #fetchPatiently(): Promise<Task> {
    const giveUpAt = Date.now() + this.#upstream.settings.reconnectTimeoutMs;
    for (let pauseMs = 50; ; pauseMs = Math.min(pauseMs * 2, 2000)) {
      try {
        return await this.#fetch();
      } catch (error) {
        if (!mayPass(error) || Date.now() >= giveUpAt) throw error;
      }
      await pause(pauseMs, this.#turn.signal);
    }
  }

  /** The upstream's task, if it has left the state that ours waits in. An outage changes nothing. */
  async #movedOn({ state }: TaskStatus): Promise<Task | undefined> {
    const theirs = await this.#fetch().catch((error) =>
      hasReason(error, 'TASK_NOT_FOUND') ? Promise.reject(error) : undefined,
    );
    return theirs?.status.state === state ? undefined : theirs;
  }

  #remember(link: Link): void {
    this.#link = link;
    this.#mirror.references.set(link.taskId, this.#turn.id);
    this.#turn.writer.remember(linkMemo(link));
  }

  async #discard(): Promise<void> {
    await this.#turn.persist(() => this.#store.discard(this.#turn.id));
    this.#turn.abort('The upstream agent began no task');
  }

  /** If the upstream may have acted, the task stays as FAILED, so that a retry joins it and is not sent again. */
  async #failOpening(opening: Opening, error: unknown): Promise<void> {
    const turn = this.#turn;
    if (turn.over)
      return opening.reject(new A2AError('UNAVAILABLE', CUT_OFF, { details: aboutTask(turn.id) }));
    const failure = this.#upstream.explain(error);
    if (wasRefused(error)) return this.#discard().finally(() => opening.reject(failure));
    const message = `${failure.message}. Its work may or may not have been done.`;
    await turn.end(failureEvent(turn, message));
    opening.reject(new A2AError(failure.reason, message, { cause: error, details: aboutTask(turn.id) }));
  }

  /** After a failure to follow a task that the upstream has acknowledged. */
  async #recover(error: unknown): Promise<void> {
    const turn = this.#turn;
    if (turn.over) return this.#stopOrphan();
    if (hasReason(error, 'TASK_NOT_FOUND')) return turn.end(failureEvent(turn, FORGOTTEN));
    turn.log.warn({ err: error, taskId: turn.id }, 'could not follow an upstream task');
    // Its stream may have broken on an error that its stored task tells more about.
    const theirs = mayPass(error) ? undefined : await this.#fetch().catch(() => undefined);
    if (theirs && isSettled(theirs.status.state) && (await turn.writer.flush())) {
      const { task: stored } = await turn.persist(() =>
        readSnapshot(this.#store, turn.id, { artifacts: true }),
      );
      this.#mirror = new Mirror(turn, stored);
      return this.#followFrom(theirs);
    }
    await turn.end(
      failureEvent(turn, `${this.#upstream.explain(error).message}. Its work may be incomplete.`),
    );
    await this.#stopOrphan();
  }

  /** Work whose task has failed or been erased here is of use to nobody. */
  async #stopOrphan(): Promise<void> {
    try {
      const { state = 'TASK_STATE_FAILED' } = (await this.#store.head(this.#turn.id)) ?? {};
      if (state === 'TASK_STATE_FAILED')
        await this.#remote.call('CancelTask', { id: (this.#link as Link).taskId }, {});
    } catch (err) {
      this.#turn.log.debug({ err, taskId: this.#turn.id }, 'did not cancel the upstream task');
    }
  }
}

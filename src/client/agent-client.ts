import type { StreamPosition } from '../bindings/transport.ts';
import type { AgentCard, AgentInterface } from '../protocol/card-types.ts';
import { A2AError, isRetryable } from '../protocol/errors.ts';
import { notesMayAnswer } from '../protocol/lenient/answer-fold.ts';
import type { CardSignature } from '../protocol/signing/verify-card.ts';
import { withLengths } from '../protocol/task-fold.ts';
import { isSettled, statusOf } from '../protocol/task-state.ts';
import type {
  ListTaskPushNotificationConfigsResponse,
  ListTasksRequest,
  ListTasksResponse,
  Metadata,
  Part,
  SendMessageRequest,
  SendMessageResponse,
  StreamResponse,
  Task,
  TaskPushNotificationConfig,
} from '../protocol/types.ts';
import { LONG_POLL_MS } from '../protocol/v1_1/long-poll.ts';
import { protocolAt } from '../protocol/versions.ts';
import type { FileBody } from '../support/bytes.ts';
import { type TraceHeaders, WITH_TRACE } from '../support/trace.ts';
import { LastQuestions } from './last-questions.ts';
import { type LiveOptions, type LiveSession, Session } from './live/live-session.ts';
import {
  type CallOptions,
  type GetTaskOptions,
  type MessageInput,
  refuseUnknownKeys,
  type SendOptions,
} from './options.ts';
import { platformIsDuplex } from './platform.ts';
import { type Remote, RemoteWithHeaders } from './remote-agent.ts';
import type { RemoteFiles } from './remote-files.ts';
import { repeatingUntaken } from './repeat-untaken.ts';
import { sendRequest } from './send-request.ts';
import { subscription } from './subscription.ts';
import { type FollowOptions, once, TaskFollower, type TaskStream, withMessageId } from './task-follower.ts';

export interface Connection {
  remote: Remote;
  files: RemoteFiles;
  /** The same agent, called with this token in place of the user's credentials. */
  withBearer(bearer: () => Promise<string>): Connection;
}

/** A remote agent. Failures are `A2AError`s; an abort rejects with the signal's reason. */
export class AgentClient {
  /** The agent's card. */
  readonly card: AgentCard;
  /** The address that had the card, unless the card itself was given. */
  readonly cardUrl: string | undefined;
  /** Set if the card was verified against `trustedKeys`. */
  readonly signature: CardSignature | undefined;
  /** @internal */
  readonly files: RemoteFiles;
  readonly #remote: Remote;
  /** Repeats nothing. A follower has its own retries, within the same time limit. */
  readonly #bare: Remote;
  readonly #withBearer: Connection['withBearer'];
  readonly #reconnectTimeoutMs: number;
  readonly #questions = new LastQuestions();

  /** @internal */
  constructor(
    { remote, files, withBearer }: Connection,
    found: { card: AgentCard; url?: string; signature?: CardSignature },
    reconnectTimeoutMs: number,
  ) {
    this.card = found.card;
    this.cardUrl = found.url;
    this.signature = found.signature;
    this.files = files;
    this.#bare = remote;
    this.#remote = repeatingUntaken(remote, reconnectTimeoutMs);
    this.#withBearer = withBearer;
    this.#reconnectTimeoutMs = reconnectTimeoutMs;
  }

  /** The card's interface that is in use. */
  get interface(): AgentInterface {
    return this.#remote.interface;
  }

  /**
   * Sends a message, once, and waits until the task is finished or needs its caller.
   *
   * @example
   * const { task } = await client.send('Book a flight');
   * if (task?.status.state === 'TASK_STATE_INPUT_REQUIRED') await client.send('To Kyoto', { taskId: task.id });
   */
  async send(input: MessageInput, options: SendOptions = {}): Promise<SendMessageResponse> {
    const { signal, returnImmediately } = options;
    const request = this.#request(input, options);
    const result = await this.#remote
      .call('SendMessage', request, { signal, noIdleTimeout: !returnImmediately })
      .catch((error): SendMessageResponse => {
        // A server that shuts down during a blocking send names the task that the message started.
        const id = isRetryable(error) && error.reason === 'UNAVAILABLE' && !returnImmediately && error.taskId;
        if (id) return { task: { id, status: { state: 'TASK_STATE_WORKING' } } };
        throw withMessageId(error, request.message.messageId);
      });
    this.#questions.observe(result);
    if (!result.task || returnImmediately || isSettled(result.task.status.state)) return result;
    const task = await this.#waitUntilSettled(async () => result, signal);
    return { task: withLengths(task, options) };
  }

  /**
   * Sends a message, once, and gives each event until the task is finished or needs its caller.
   *
   * @example
   * for await (const { artifactUpdate } of client.stream('Describe Kyoto'))
   *   process.stdout.write(textOf(artifactUpdate?.artifact));
   */
  stream(input: MessageInput, options: Omit<SendOptions, 'returnImmediately'> = {}): TaskStream {
    const { signal } = options;
    const request = this.#request(input, {
      ...options,
      returnImmediately: this.#canStream ? undefined : true,
    });
    const first = (position: StreamPosition) =>
      this.#canStream
        ? this.#remote.stream('SendStreamingMessage', request, { signal, position })
        : once(() => this.#remote.call('SendMessage', request, { signal, noIdleTimeout: true }));
    return this.#follow(first, { until: 'turn', messageId: request.message.messageId, signal });
  }

  /**
   * A2A 1.1: opens a session in which messages and chunks can be sent while the agent answers. It reconnects by itself.
   *
   * @example
   * const live = agent.live();
   * await live.send('Describe Kyoto');
   * setTimeout(() => live.send('I meant Osaka'), 500);
   * for await (const { delta } of followText(live)) process.stdout.write(delta);
   */
  live(options: LiveOptions = {}): LiveSession {
    this.#requireTimeline({ 'live()': true });
    return new Session(options, {
      remote: this.#bare,
      isDuplex: platformIsDuplex,
      reconnectTimeoutMs: this.#reconnectTimeoutMs,
      // The session reconnects by itself. Once it has given up, its events end too.
      follow: (events, signal) => this.#follow(() => events, { until: 'task', signal }, 0),
      bind: (message) => this.#questions.bind(message),
    });
  }

  /** The task as it is now, then each event until it is finished. A task that is already finished is refused. */
  subscribe(id: string, { signal }: CallOptions = {}): TaskStream {
    const first = (position: StreamPosition) =>
      this.#canStream
        ? subscription(this.#remote, id, { signal, position })
        : once(async () => ({ task: await this.getTask(id, { signal }) }));
    return this.#follow(first, { until: 'task', signal });
  }

  /** Gives the task once it is finished or needs its caller. */
  wait(id: string, { signal }: CallOptions = {}): Promise<Task> {
    return this.#waitUntilSettled(async () => ({ task: await this.getTask(id, { signal }) }), signal);
  }

  /** Gives the task as it is now. */
  async getTask(id: string, options: GetTaskOptions = {}): Promise<Task> {
    const { signal, historyLength, timelineLength } = options;
    const currentGeneration = options.currentGeneration?.toString();
    this.#requireTimeline({ timelineLength, currentGeneration });
    const request = { id, historyLength, timelineLength, currentGeneration };
    const extraIdleMs = currentGeneration === undefined ? 0 : LONG_POLL_MS;
    // 0.3's protobuf cannot ask for no history.
    const task = withLengths(await this.#remote.call('GetTask', request, { signal, extraIdleMs }), options);
    this.#questions.observe({ task });
    return task;
  }

  /** One page, latest first. Pass its `nextPageToken` as `pageToken` for the next. */
  async listTasks({ signal, ...filter }: CallOptions & ListTasksRequest = {}): Promise<ListTasksResponse> {
    this.#requireTimeline({ timelineLength: filter.timelineLength });
    const page = await this.#remote.call('ListTasks', filter, { signal });
    for (const task of page.tasks) this.#questions.observe({ task });
    return page;
  }

  /** Asks the agent to cancel a task, and gives the task. */
  cancelTask(id: string, { signal, metadata }: CallOptions & { metadata?: Metadata } = {}): Promise<Task> {
    return this.#remote.call('CancelTask', { id, metadata }, { signal });
  }

  /**
   * Stores a file at the agent, and gives a part for any message. An agent that takes no uploads gets up to 8 MiB as a
   * `raw` part.
   *
   * @example
   * const part = await client.upload('to,seats\nKyoto,2', { filename: 'trips.csv' });
   * await client.send([{ text: 'Book these' }, part]);
   */
  async upload(
    body: FileBody,
    options: CallOptions & { filename?: string; mediaType?: string } = {},
  ): Promise<Part> {
    refuseUnknownKeys(options, { filename: 1, mediaType: 1, signal: 1 });
    return this.files.upload(body, options);
  }

  /** The content of any part. Credentials go only to the agent's own origin and to `trustedOrigins`. */
  async download(part: Part, options: CallOptions = {}): Promise<ReadableStream<Uint8Array>> {
    refuseUnknownKeys(options, { signal: 1 });
    return this.files.download(part, options);
  }

  /** A link to a file that the agent stores. Whoever has it can download the file until it expires. */
  async signedUrl(part: Part, options: CallOptions & { expiresInMs?: number } = {}): Promise<string> {
    refuseUnknownKeys(options, { expiresInMs: 1, signal: 1 });
    return this.files.signedUrl(part, options);
  }

  /** Gives the fuller card that the agent shows to callers who are authenticated. */
  getExtendedCard({ signal }: CallOptions = {}): Promise<AgentCard> {
    return this.#remote.call('GetExtendedAgentCard', {}, { signal });
  }

  /** Registers a webhook, to which the agent posts the task's events. */
  async createPushConfig(
    taskId: string,
    config: TaskPushNotificationConfig,
    { signal }: CallOptions = {},
  ): Promise<TaskPushNotificationConfig> {
    this.#requireTimeline({ protocolVersion: config.protocolVersion });
    return this.#remote.call('CreateTaskPushNotificationConfig', { ...config, taskId }, { signal });
  }

  /** Gives one of a task's webhooks. */
  getPushConfig(
    taskId: string,
    id: string,
    { signal }: CallOptions = {},
  ): Promise<TaskPushNotificationConfig> {
    return this.#remote.call('GetTaskPushNotificationConfig', { taskId, id }, { signal });
  }

  /** Gives one page of a task's webhooks. */
  listPushConfigs(
    taskId: string,
    { signal, ...page }: CallOptions & { pageSize?: number; pageToken?: string } = {},
  ): Promise<ListTaskPushNotificationConfigsResponse> {
    return this.#remote.call('ListTaskPushNotificationConfigs', { taskId, ...page }, { signal });
  }

  /** Removes one of a task's webhooks. */
  async deletePushConfig(taskId: string, id: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#remote.call('DeleteTaskPushNotificationConfig', { taskId, id }, { signal });
  }

  /** @internal */
  [WITH_TRACE](headers: TraceHeaders): AgentClient {
    const [remote, files] = [new RemoteWithHeaders(this.#bare, headers), this.files.with({ headers })];
    return this.#over({ remote, files, withBearer: this.#withBearer });
  }

  /** @internal */
  withBearer(bearer: () => Promise<string>): AgentClient {
    return this.#over(this.#withBearer(bearer));
  }

  #over(connection: Connection): AgentClient {
    const found = { card: this.card, url: this.cardUrl, signature: this.signature };
    return new AgentClient(connection, found, this.#reconnectTimeoutMs);
  }

  /** @internal Unlike `getTask`, this does not count as showing the task's question. */
  peek(id: string, signal?: AbortSignal): Promise<Task> {
    return this.#remote.call('GetTask', { id, historyLength: 0 }, { signal });
  }

  #request(input: MessageInput, options: SendOptions): SendMessageRequest {
    const request = sendRequest(input, options);
    const { ifGenerationMatch, timelineLength, taskPushNotificationConfig: webhook } = options;
    const { elicitationIds } = request.message;
    this.#requireTimeline({
      ifGenerationMatch,
      timelineLength,
      elicitationIds,
      protocolVersion: webhook?.protocolVersion,
    });
    return { ...request, message: this.#questions.bind(request.message) };
  }

  /** An earlier version would ignore these without a word, or refuse the whole request. */
  #requireTimeline(used: Record<string, unknown>): void {
    const name = Object.keys(used).find((key) => used[key] !== undefined);
    if (name === undefined || protocolAt(this.interface)?.hasTimeline) return;
    throw new A2AError(
      'UNSUPPORTED_OPERATION',
      `${name} needs A2A 1.1, and this client speaks ${this.interface.protocolVersion}. Both the agent and connect must list "1.1" in versions`,
    );
  }

  get #canStream(): boolean {
    return this.card.capabilities.streaming === true;
  }

  #follow(
    first: (position: StreamPosition) => AsyncIterable<StreamResponse>,
    options: Pick<FollowOptions, 'until' | 'messageId' | 'signal'>,
    reconnectTimeoutMs = this.#reconnectTimeoutMs,
  ): TaskStream {
    return new TaskFollower(first, {
      ...options,
      remote: this.#bare,
      canStream: this.#canStream,
      notesMayAnswer: notesMayAnswer(this.card),
      observe: (event) => this.#questions.observe(event),
      reconnectTimeoutMs,
    });
  }

  async #waitUntilSettled(
    first: () => Promise<{ task: Task }>,
    signal: AbortSignal | undefined,
  ): Promise<Task> {
    const stream = this.#follow(() => once(first), { until: 'turn', signal });
    for await (const event of stream) {
      if (statusOf(event)?.state === 'TASK_STATE_AUTH_REQUIRED') break;
    }
    return stream.task as Task;
  }
}

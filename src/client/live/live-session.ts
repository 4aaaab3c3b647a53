import { v4 } from 'uuid';
import { inReplyToOf, questionIdOf, withInReplyTo } from '../../protocol/questions.ts';
import { statusOf } from '../../protocol/task-state.ts';
import type { Artifact, Message, StreamResponse, Task } from '../../protocol/types.ts';
import { INPUT_ID } from '../../protocol/v1_1/live.ts';
import { Condition } from '../../support/condition.ts';
import { type MessageInput, refuseUnknownKeys, type SendOptions } from '../options.ts';
import { sendRequest } from '../send-request.ts';
import type { TaskStream } from '../task-follower.ts';
import { type ConnectionOptions, LiveConnection } from './live-connection.ts';

/** How far the connection is read ahead of the program, unless an input waits for its acknowledgement. */
const MAX_UNREAD_EVENTS = 256;

export type LiveOptions = Pick<SendOptions, 'taskId' | 'contextId' | 'skill' | 'metadata' | 'signal'>;

/** A task's events, to its end, and a way to send it input meanwhile. Leaving the loop closes the session. */
export interface LiveSession extends TaskStream {
  /**
   * Resolves once the agent has stored the message. The first starts the task, unless the session has a `taskId`.
   * A later one answers the last question that was read from this session, if that has no answer yet, and otherwise none.
   */
  send(input: MessageInput, options?: Pick<SendOptions, 'messageId' | 'inReplyTo'>): Promise<void>;
  /** Adds to an artifact of the caller's own, and resolves once the agent has stored the chunk. */
  sendChunk(chunk: Artifact, options?: { lastChunk?: boolean }): Promise<void>;
  /** Ends the loop, and rejects the inputs that are not acknowledged. The task goes on. */
  close(): void;
}

interface SessionServices extends Omit<ConnectionOptions, 'taskId' | 'signal'> {
  /** Puts the events together into a task. */
  follow(events: AsyncIterable<StreamResponse>, signal: AbortSignal): TaskStream;
  /** Names the question that the client last gave for the task. */
  bind(message: Message): Message;
}

export class Session implements LiveSession {
  readonly #options: LiveOptions;
  readonly #services: SessionServices;
  readonly #closing = new AbortController();
  readonly #connection: LiveConnection;
  readonly #stream: TaskStream;
  readonly #unread: StreamResponse[] = [];
  readonly #state = new Condition();
  readonly #begunArtifacts = new Set<string>();
  #ending: { error?: unknown } | undefined;
  #isFirstInput = true;
  #question: string | undefined;

  constructor(options: LiveOptions, services: SessionServices) {
    refuseUnknownKeys(options, { taskId: 1, contextId: 1, skill: 1, metadata: 1, signal: 1 });
    options.signal?.throwIfAborted();
    const signal = AbortSignal.any([this.#closing.signal, ...(options.signal ? [options.signal] : [])]);
    this.#options = options;
    this.#services = services;
    this.#connection = new LiveConnection({ ...services, taskId: options.taskId, signal });
    this.#stream = services.follow(this.#buffered(), signal);
    signal.addEventListener('abort', () => this.#state.changed());
    void this.#readAhead(signal);
  }

  get task(): Task | undefined {
    return this.#stream.task;
  }

  async send(input: MessageInput, options: Pick<SendOptions, 'messageId' | 'inReplyTo'> = {}): Promise<void> {
    refuseUnknownKeys(options, { messageId: 1, inReplyTo: 1 });
    const { taskId, contextId, skill, metadata } = this.#options;
    const { messageId, inReplyTo } = options;
    const isOpening = this.#isFirstInput && taskId === undefined;
    // The input is copied, since the program may change it before it is sent.
    const { message: given } = sendRequest(
      structuredClone(input),
      isOpening ? { messageId, contextId, skill } : { messageId, taskId },
    );
    const message = isOpening ? given : this.#withQuestion(withInReplyTo(given, inReplyTo));
    await this.#send(message.messageId, (id) => ({
      message: isOpening ? message : { ...message, taskId: id },
      metadata,
    }));
  }

  async sendChunk(artifact: Artifact, options: { lastChunk?: boolean } = {}): Promise<void> {
    refuseUnknownKeys(options, { lastChunk: 1 });
    if (this.#isFirstInput && this.#options.taskId === undefined)
      throw new TypeError('Only a message can start a task, so send one before any chunk');
    const { lastChunk } = options;
    const append = this.#begunArtifacts.has(artifact.artifactId);
    if (lastChunk) this.#begunArtifacts.delete(artifact.artifactId);
    else this.#begunArtifacts.add(artifact.artifactId);
    const id = v4();
    const update = { artifact: structuredClone(artifact), append, lastChunk, metadata: { [INPUT_ID]: id } };
    await this.#send(id, (taskId) => ({
      artifactUpdate: { ...update, taskId },
      metadata: this.#options.metadata,
    }));
  }

  close(): void {
    this.#closing.abort(new Error('The live session was closed'));
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<StreamResponse> {
    try {
      for await (const event of this.#stream) {
        if (this.#closing.signal.aborted) return;
        const status = statusOf(event);
        // A question that has closed is still named, so that a late answer is refused and not taken for something else.
        this.#question = (status && questionIdOf(status)) ?? this.#question;
        yield event;
      }
    } catch (error) {
      if (error !== this.#closing.signal.reason) throw error;
    } finally {
      this.close();
    }
  }

  /** The first input to a task that has not been read is bound as any send is. */
  #withQuestion(message: Message): Message {
    const isBound = message.metadata?.inReplyTo !== undefined || message.elicitationIds?.length;
    if (!isBound && this.#isFirstInput && !this.task) return this.#services.bind(message);
    const bound = isBound ? message : withInReplyTo(message, this.#question ?? false);
    if ([inReplyToOf(bound), ...(bound.elicitationIds ?? [])].includes(this.#question))
      this.#question = undefined;
    return bound;
  }

  #send(id: string, request: (taskId: string | undefined) => Record<string, unknown>): Promise<void> {
    this.#isFirstInput = false;
    const acknowledged = this.#connection.send({ id, request });
    this.#state.changed();
    return acknowledged;
  }

  async #readAhead(signal: AbortSignal): Promise<void> {
    try {
      for await (const event of this.#connection.events()) {
        this.#unread.push(event);
        this.#state.changed();
        await this.#state.until(
          () => this.#unread.length < MAX_UNREAD_EVENTS || this.#connection.hasInput || signal.aborted,
        );
      }
      this.#ending = {};
    } catch (error) {
      this.#ending = { error };
    }
    this.#state.changed();
  }

  async *#buffered(): AsyncGenerator<StreamResponse> {
    for (;;) {
      await this.#state.until(() => this.#unread.length > 0 || this.#ending);
      const event = this.#unread.shift();
      if (!event) break;
      this.#state.changed();
      yield event;
    }
    if (this.#ending && 'error' in this.#ending) throw this.#ending.error;
  }
}

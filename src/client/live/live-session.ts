import { v4 } from 'uuid';
import { inReplyToOf, isQuestionNotOpen, questionIdOf, withInReplyTo } from '../../protocol/questions.ts';
import { statusOf } from '../../protocol/task-state.ts';
import type { Artifact, Message, StreamResponse, Task } from '../../protocol/types.ts';
import { INPUT_ID } from '../../protocol/v1_1/live.ts';
import { Condition } from '../../support/condition.ts';
import { type MessageInput, refuseUnknownKeys, type SendOptions } from '../options.ts';
import { sendRequest } from '../send-request.ts';
import type { TaskStream } from '../task-follower.ts';
import type { Input } from './input-queue.ts';
import { type ConnectionOptions, LiveConnection } from './live-connection.ts';
import { OpenArtifacts } from './open-artifacts.ts';

/** How far the connection is read ahead of the program, unless an input waits for its acknowledgement. */
const MAX_UNREAD_EVENTS = 256;

/** The program may change an input before it is sent. One that JSON cannot hold is refused here, where it harms no other. */
const copyOf = <Value>(input: Value): Value => JSON.parse(JSON.stringify(input));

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
  readonly #artifacts = new OpenArtifacts();
  /** The questions whose answers are stored or on their way. */
  readonly #answered = new Set<string>();
  #hasTask = false;
  /** A chunk for a task that exists must wait to learn which artifacts are open, and later inputs wait behind it. */
  #taskIsRead: Promise<void> | undefined;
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
    const given = copyOf(
      sendRequest(input, isOpening ? { messageId, contextId, skill } : { messageId, taskId }).message,
    );
    const message = isOpening ? given : this.#withQuestion(withInReplyTo(given, inReplyTo));
    const hasGivenId = (messageId ?? (input as Partial<Message>).messageId) !== undefined;
    const questions = [inReplyToOf(message) ?? [], message.elicitationIds ?? []]
      .flat()
      .filter((id) => !this.#answered.has(id));
    for (const id of questions) this.#answered.add(id);
    this.#isFirstInput = false;
    if (this.#taskIsRead) await this.#taskIsRead;
    try {
      await this.#send({
        id: message.messageId,
        hasGivenId,
        request: (id) => ({ message: isOpening ? message : { ...message, taskId: id }, metadata }),
      });
    } catch (error) {
      // The next message is the answer, unless this one was refused for coming too late.
      if (!isQuestionNotOpen(error)) for (const id of questions) this.#answered.delete(id);
      throw error;
    }
  }

  async sendChunk(artifact: Artifact, options: { lastChunk?: boolean } = {}): Promise<void> {
    refuseUnknownKeys(options, { lastChunk: 1 });
    if (this.#isFirstInput && this.#options.taskId === undefined)
      throw new TypeError('Only a message can start a task, so send one before any chunk');
    const { lastChunk } = options;
    const { taskId: joined, metadata } = this.#options;
    const id = v4();
    const update = { artifact: copyOf(artifact), lastChunk, metadata: { [INPUT_ID]: id } };
    this.#isFirstInput = false;
    if (joined !== undefined) this.#taskIsRead ??= this.#state.until(() => this.#hasTask || this.#ending);
    if (this.#taskIsRead) await this.#taskIsRead;
    await this.#artifacts.write(update.artifact.artifactId, lastChunk, (append) =>
      this.#send({
        id,
        hasGivenId: false,
        request: (taskId) => ({ artifactUpdate: { ...update, append, taskId }, metadata }),
      }),
    );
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
    if (message.metadata?.inReplyTo !== undefined || message.elicitationIds?.length) return message;
    if (this.#isFirstInput && !this.task) return this.#services.bind(message);
    const question = this.#question;
    return withInReplyTo(message, question !== undefined && !this.#answered.has(question) && question);
  }

  #send(input: Input): Promise<void> {
    const acknowledged = this.#connection.send(input);
    this.#state.changed();
    return acknowledged;
  }

  async #readAhead(signal: AbortSignal): Promise<void> {
    try {
      for await (const event of this.#connection.events()) {
        if (event.task && !this.#hasTask && this.#options.taskId !== undefined)
          this.#artifacts.adopt(event.task);
        this.#hasTask = true;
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

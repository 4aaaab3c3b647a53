import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { AgentCard, AgentExtension, AgentSkill } from '../protocol/card-types.ts';
import type { Caller } from '../protocol/service.ts';
import type { Artifact, Message, Metadata, Part, Task } from '../protocol/types.ts';
import type { FileBody } from '../support/bytes.ts';
import type { DelegateClient, DelegatedMessage, OnQuestion } from './delegation/client.ts';

/** What an agent says: text, or parts. */
export type Content = string | Part[];

/** A piece of a stream. What follows `{ restart: true }` replaces what came before it. */
type Chunk = string | Part | { restart: true };

type Json = string | number | boolean | null | undefined | readonly Json[] | { readonly [key: string]: Json };

/** A value as it comes back from a step. A type that is JSON already stays as it is, so that recursive types can be checked. */
type AsJson<Value> = unknown extends Value
  ? Value
  : EachAsJson<Uint8Array extends Extract<Value, Uint8Array> ? Exclude<Value, Uint8Array> | string : Value>;

type EachAsJson<Value> = Value extends { toJSON(): infer Result }
  ? Result
  : Value extends Uint8Array | ArrayBuffer
    ? string
    : Value extends Json
      ? Value
      : Value extends object
        ? { [Key in keyof Value]: AsJson<Value[Key]> }
        : Value;

/** How long to wait: milliseconds, or text such as `90s` or `2 days`. After that, the call rejects with a `TimeoutError`. */
interface WaitOptions {
  timeout?: number | string;
}

/** A message from the caller, as `ask`, `receive` and `inbox` give it. */
export interface Answer {
  /** The text parts of the message, a line each. */
  readonly text: string;
  /** The whole message. */
  readonly message: Message;
  /** Set if this is a chunk of an artifact that the caller writes on a live stream. `message` then holds the chunk's parts. */
  readonly chunk?: Omit<Artifact, 'parts'> & { append: boolean; lastChunk: boolean };
}

/** The answer to a question that has a schema. */
interface TypedAnswer<Data> extends Answer {
  /** The value, as the schema gave it. */
  readonly data: Data;
}

/** Private JSON values that all the tasks of one caller's conversation share. Together they may have 1 MiB. */
export interface Conversation {
  /** Gives the value under a key, or `undefined` if there is none. */
  get<Value = unknown>(key: string): Promise<Value | undefined>;
  /** Stores a value under a key. `undefined` deletes the value. */
  set(key: string, value: unknown): Promise<void>;
  /** Changes a value atomically, and gives the new one. `change` runs again if another task changed the value first. */
  update<Value>(key: string, change: (current: Value | undefined) => Value): Promise<Value>;
  /** Adds an item to a list. Lists only grow, are apart from the values, and have no size limit. */
  append(key: string, item: unknown): Promise<void>;
  /** A list's items, oldest first. */
  list<Item = unknown>(key: string): Promise<Item[]>;
}

/** What ended a wait for authorization: the application's grant, or a message from the caller. */
export type Authorization =
  | { readonly granted: true; readonly value: unknown; readonly text: ''; readonly message?: undefined }
  | (Answer & { readonly granted: false; readonly value?: undefined });

/** What another agent gave back: a completed task, or a direct Message. */
export interface Delegated<Data = unknown> {
  /** The text of the task's artifacts and last status, or of the message. */
  readonly text: string;
  /** The result of a typed skill, or else the last data part. Its type is not checked here. */
  readonly data: Data;
  /** The other agent's completed task, unless it answered with a direct message. */
  readonly task?: Task;
  /** The other agent's direct message, if it answered with no task. */
  readonly message?: Message;
}

/** What `reply` and `run` both know about the request. */
export interface AgentRequest {
  /** The text parts of `message`, a line each. */
  readonly text: string;
  /** The message that opened the exchange. */
  readonly message: Message;
  /** Who sent the request. */
  readonly caller: Caller;
  /** The tenant that the request named, if any. */
  readonly tenant: string | undefined;
  /** The URIs of the agent's extensions that the latest request asked for. */
  readonly extensions: readonly string[];
  /** The id of the skill that `message.metadata.skillId` chose, if any. */
  readonly skill: string | undefined;
  /** The conversation's id, as the caller knows it. */
  readonly contextId: string;
  /** Names this caller's conversation. Use it as a key: callers choose `contextId`, and two may choose alike. */
  readonly conversationKey: string;
  /** The media types that the caller can take. Empty means any. */
  readonly acceptedOutputModes: readonly string[];
  /** The metadata of the latest request, as opposed to that of its message. */
  readonly metadata: Metadata;
  /** In `run`, aborts on cancel, a lost lease or shutdown. In `reply`, when the caller leaves. */
  readonly signal: AbortSignal;
  /** The caller's earlier tasks in this conversation, oldest first: the latest `limit`, 100 by default. */
  earlierTasks(options?: { limit?: number }): Promise<Task[]>;
  /** Those of `message.referenceTaskIds` that exist and are the caller's own. */
  referencedTasks(): Promise<Task[]>;
  /** The content of any part: inline, a file of this caller's, or at a public URL. It is read again in every turn. */
  open(part: Part): Promise<ReadableStream<Uint8Array>>;
}

interface RetryPolicy {
  /** In all, the first included. */
  attempts: number;
  /** Before the second attempt, 1 s by default. It doubles after each. */
  delayMs?: number;
  /** 30 s by default. */
  maxDelayMs?: number;
  /** Return false for an error that is not worth another attempt. */
  when?(error: unknown): boolean;
}

/**
 * What `run` uses to read its task, to report results and to wait.
 *
 * A task runs in turns. A turn ends when the task has to wait, and the next turn may run the code again from its start.
 * Calls that take a name are recorded, so they give the same result in every turn. Put each side effect in a `step`.
 */
export interface TaskHandle<Input = unknown> extends AgentRequest {
  /** The task's id. */
  readonly id: string;
  /** The opening message's value, as the skill's `input` schema gave it. A skill with no schema has none. */
  readonly input: Input;
  /** Values that this task shares with the other tasks of its conversation. */
  readonly conversation: Conversation;
  /** The agent's `version` when the task began. A task that began before Tasuki stored versions has none. */
  readonly startedVersion: string | undefined;
  /** Every message so far: the caller's, and the agent's questions. */
  readonly history: readonly Message[];
  /** Reports a WORKING status. */
  progress(content: Content): Promise<void>;
  /** Adds one whole artifact. */
  artifact(artifact: Omit<Artifact, 'artifactId'> & { artifactId?: string }): Promise<void>;
  /**
   * Stores a file, adds an artifact with one `url` part, and gives that part. A replay does not read `body`, or call
   * it.
   *
   * @example
   * await task.file('report.csv', 'to,seats\nKyoto,2', { mediaType: 'text/csv' });
   */
  file(
    name: string,
    body: FileBody | (() => FileBody | Promise<FileBody>),
    options?: { mediaType?: string },
  ): Promise<Part>;
  /**
   * Adds an artifact chunk by chunk, and gives its text, in later turns too. With `join`, the task holds the text as
   * one part.
   *
   * @example
   * const { text } = await task.stream('answer', tokens, { join: true });
   */
  stream(
    name: string,
    chunks: Iterable<Chunk> | AsyncIterable<Chunk>,
    options?: { join?: boolean },
  ): Promise<{
    readonly text: string;
    /** What an async generator returned, through JSON. */
    readonly value?: unknown;
  }>;
  /**
   * Asks the caller for a value that fits `schema`. A wrong answer leaves the question open, and the caller is told
   * why.
   *
   * @example
   * const { data } = await task.ask('seats', 'How many seats?', { schema: z.object({ seats: z.int() }) });
   */
  ask<Schema extends StandardSchemaV1>(
    name: string,
    question: Content,
    options: WaitOptions & { schema: Schema },
  ): Promise<TypedAnswer<StandardSchemaV1.InferOutput<Schema>>>;
  /** Asks the caller, who sees the task in INPUT_REQUIRED, and gives the answer. */
  ask(name: string, question: Content, options?: WaitOptions): Promise<Answer>;
  /** Waits in AUTH_REQUIRED for a reply or a grant. With `outOfBand`, the caller's stream stays open meanwhile. */
  authorize(
    name: string,
    prompt: Content,
    options?: WaitOptions & { outOfBand?: boolean },
  ): Promise<Authorization>;
  /**
   * Gives the next value that `server.notify` or a callback URL sends under this name. It may have come already.
   *
   * @example
   * const webhook = await task.callbackUrl('paid');
   * await task.step('invoice', () => payments.invoice({ webhook }));
   * const payment = await task.waitFor<{ amount: number }>('paid', { timeout: '1h' });
   */
  waitFor<Value = unknown>(name: string, options?: WaitOptions): Promise<Value>;
  /** A secret URL. The JSON body of a POST to it goes to `waitFor(name)`. */
  callbackUrl(name: string): Promise<string>;
  /** The messages that the caller has sent unasked, and that no `inbox` or `receive` has taken. It never waits. */
  inbox(name: string): Promise<Answer[]>;
  /** Waits for the next message that the caller sends unasked. The task stays WORKING. */
  receive(name: string, options?: WaitOptions): Promise<Answer>;
  /**
   * Whether to take a new path in the code: false in a task that had passed this point before the call was added.
   *
   * @example
   * const fee = (await task.patched('new-fees')) ? 5 : 3;
   */
  patched(name: string): Promise<boolean>;
  /**
   * Runs `work` and records its JSON result, which later turns get without running it. `key` stays the same if a crash
   * or a retry runs `work` again, so it can serve as an idempotency key.
   *
   * @example
   * const refund = await task.step('refund', ({ key }) => payments.refund(order, { idempotencyKey: key }));
   */
  step<Result>(
    name: string,
    work: (step: { key: string; attempt: number }) => Result | Promise<Result>,
    options?: { retry?: RetryPolicy },
  ): Promise<AsJson<Result>>;
  /** A step that may wait. Until it has ended, each turn runs `work` from its top. Later code may leave out one that is `optional`. */
  group<Result>(
    name: string,
    work: (group: { key: string }) => Result | Promise<Result>,
    options?: { optional?: boolean },
  ): Promise<AsJson<Result>>;
  /**
   * Has another agent do a task, once. Its questions go to the caller, and a cancel goes to it. Throws unless it
   * completes.
   *
   * @example
   * const quote = await task.delegate('quote', await connect(url), 'Two seats to Kyoto', { timeout: '1h' });
   */
  delegate<Data = unknown>(
    name: string,
    client: DelegateClient,
    message: DelegatedMessage,
    options?: WaitOptions & { skill?: string; onQuestion?: OnQuestion; onBehalf?: { audience: string } },
  ): Promise<Delegated<Data>>;
  /**
   * Waits, with no worker held, for milliseconds, or text such as `90s` or `2h`.
   *
   * @example
   * await task.sleep('cool-off', '2 days');
   */
  sleep(name: string, duration: number | string): Promise<void>;
  /** Counts the tokens of one call to a model, once however often the code is replayed. */
  usage(tokens: { inputTokens?: number | null; outputTokens?: number | null; model?: string }): Promise<void>;
  /** Rejects with a `BudgetExceededError` if the caller has used up its budget. Call it in the step that calls the model. */
  checkBudget(): Promise<void>;
  /** Ends the task as REJECTED. The caller reads the reason. */
  reject(reason: Content): Promise<never>;
  /** Ends the task as FAILED. The caller reads the reason. */
  fail(reason: Content): Promise<never>;
}

/** Returning completes the task. A string becomes a text artifact, and other JSON a data artifact. */
export type Run = (task: TaskHandle) => unknown;

export type Reply = (
  request: AgentRequest,
) => Content | null | undefined | Promise<Content | null | undefined>;

/** One thing that an agent can do. The card lists it, and it may have its own schemas and code. */
export interface SkillDefinition extends Omit<AgentSkill, 'tags' | 'securityRequirements'> {
  /** Keywords that describe the skill. By default, the skill's id is the only one. */
  tags?: string[];
  /** A caller needs all of these to use the skill. */
  scopes?: string[];
  /** Any Standard Schema. A message that does not fit it is refused, and `task.input` has the value of one that does. */
  input?: StandardSchemaV1;
  /** Any Standard Schema. A result of `run` that does not fit it fails the task. */
  output?: StandardSchemaV1;
  /** Runs in place of the agent's `run` when `message.metadata.skillId` names this skill. */
  run?(task: TaskHandle): unknown;
}

/** An agent: what its card says, and the code that does its work. */
export interface AgentDefinition
  extends Pick<AgentCard, 'name' | 'description' | 'version' | 'provider' | 'documentationUrl' | 'iconUrl'> {
  /** Stored tasks belong to this id, which is `name` by default. Set it to keep them across a rename. */
  id?: string;
  /** The skills that the card lists. An agent with none is listed as one skill. */
  skills?: SkillDefinition[];
  /** Skills that only the extended card lists. */
  extendedSkills?: SkillDefinition[];
  /** The media types that the agent takes, with wildcards if wanted. Text and JSON by default. */
  inputModes?: string[];
  /** The media types that the agent gives. Text and JSON by default. */
  outputModes?: string[];
  /** A caller needs all of these for any operation. */
  scopes?: string[];
  /** The protocol extensions that the card lists. */
  extensions?: AgentExtension[];
  /** Whether a task that was running during a crash is resumed. Otherwise it fails. */
  resumable?: boolean;
  /** What to do with a task whose journal this code does not fit. By default, `hold` if `version` has changed, and `warn` if not. */
  onDivergence?: 'hold' | 'warn';
  /** The names of `task.patched` calls that have been removed, with only their new path kept. */
  retiredPatches?: string[];
  /** Answers with a direct Message before any task exists. `undefined` goes on to `run`. */
  reply?: Reply;
  /**
   * Does the work of a task. Returning completes the task: a string becomes a text artifact, and other JSON a data
   * artifact. Throwing fails the task.
   */
  run?: Run;
}

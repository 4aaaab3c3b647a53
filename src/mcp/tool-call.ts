import {
  type CallToolResult,
  type InputRequiredResult,
  inputRequired,
  ProtocolError,
  ProtocolErrorCode,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { declaresTasksExtension, type TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import * as z from 'zod';
import { outputOf } from '../protocol/parts.ts';
import { isSettled, isTerminal } from '../protocol/task-state.ts';
import type { Message, Part, Task, TaskStatus } from '../protocol/types.ts';
import { parseJson } from '../support/json.ts';
import type { BridgedAgent, Directory } from './agent.ts';
import { follow } from './follow.ts';
import { handleOf, parseHandle, type TaskRef } from './handle.ts';
import { progressReporter } from './progress.ts';
import { type Asked, answerMessage, type Question, questionOf, responseTo } from './questions.ts';
import { errorResult, explain, inShape, type OutputShape, replyResult, taskResult } from './results.ts';

export interface Bridge {
  directory: Directory;
  /** How long a call waits for a task before it gives a handle. */
  waitMs: number;
  /** Whether a request that was aborted for this reason was canceled, rather than just cut off. */
  isCancellation(reason: unknown): boolean;
  /** Reports a failure when there is no client to return it to. */
  report(error: unknown): void;
}

export type ToolResult = CallToolResult | InputRequiredResult;

/** Clients give up on a call that asks too often. Later questions come as results, which keep the handle. */
const MAX_FORMS = 8;
const FORM_TIMEOUT_MS = 10 * 60_000;
/** A task can be canceled only once the agent has told its id. */
const CANCEL_GRACE_MS = 10_000;

/** This state is not signed, because it permits nothing that `answer_task` does not. */
const requestState = z.object({
  handle: z.string(),
  key: z.string(),
  id: z.string().optional(),
  shape: z.enum(['object', 'value']).optional(),
  forms: z.int(),
});

/** One call of a tool, from its message to the result that this client can take. */
export class ToolCall {
  readonly #bridge: Bridge;
  readonly #context: ServerContext;
  readonly #tasks: TasksExtension;
  readonly #onStatus: (status: TaskStatus) => void;
  readonly #shape: OutputShape | undefined;
  #formsLeft: number;

  constructor(
    bridge: Bridge,
    context: ServerContext,
    client: { tasks: TasksExtension; hasForms: boolean },
    shape?: OutputShape,
  ) {
    this.#shape = shape;
    this.#bridge = bridge;
    this.#context = context;
    this.#tasks = client.tasks;
    this.#onStatus = progressReporter(context);
    this.#formsLeft = client.hasForms ? MAX_FORMS : 0;
  }

  async send(agent: BridgedAgent, message: Message): Promise<ToolResult> {
    const followed = await follow(agent, (signal) => agent.send(message, signal), {
      ...this.#waiting,
      graceMs: () => (this.#canceled ? CANCEL_GRACE_MS : 0),
      isAnswer: message.taskId !== undefined,
    });
    if ('reply' in followed) return inShape(replyResult(followed.reply), this.#shape, followed.reply);
    const { task, failure } = followed;
    if (this.#canceled && !isTerminal(task.status.state)) await this.#cancelQuietly({ agent, id: task.id });
    if (failure === undefined) return this.#conclude(agent, task);
    // Some agents break the stream when a task fails. If it goes on, an error would have the model send again.
    const latest = await agent.get(task.id, this.#context.mcpReq.signal).catch(() => task);
    return this.#conclude(agent, isTerminal(latest.status.state) ? latest : task, `${explain(failure)}.`);
  }

  /** Canceling this call ends only its wait. */
  async get({ agent, id }: TaskRef, wait: boolean): Promise<ToolResult> {
    const read = () => agent.get(id, this.#context.mcpReq.signal);
    const task = await read();
    if (isSettled(task.status.state)) return this.#conclude(agent, task);
    if (!wait) return this.#result(task, handleOf({ agent, id }));
    // A task that has finished meanwhile refuses subscribers. Any lasting failure shows in the read that follows.
    const followed = await follow(agent, (signal) => agent.subscribe(id, signal), this.#waiting).catch(
      () => {},
    );
    // The stream may have had an answer that the agent does not keep.
    const streamed =
      followed && 'task' in followed && isTerminal(followed.task.status.state) && followed.task;
    return this.#conclude(agent, streamed && outputOf(streamed).length > 0 ? streamed : await read());
  }

  /** Goes on from a form, when the client makes its call again with the response. */
  resume(state: string): Promise<ToolResult> {
    const { data } = requestState.safeParse(parseJson(state));
    if (!data) throw new ProtocolError(ProtocolErrorCode.InvalidParams, 'Invalid requestState');
    this.#formsLeft = Math.min(this.#formsLeft, data.forms);
    const ref = parseHandle(this.#bridge.directory, data.handle);
    const response = responseTo(data, this.#context.mcpReq.inputResponses);
    return response ? this.#respond(ref, data, response.part) : this.get(ref, true);
  }

  get #waiting() {
    return { waitMs: this.#bridge.waitMs, signal: this.#context.mcpReq.signal, onStatus: this.#onStatus };
  }

  get #canceled(): boolean {
    const { aborted, reason } = this.#context.mcpReq.signal;
    return aborted && this.#bridge.isCancellation(reason);
  }

  #result(task: Task, handle: string, remark?: string): CallToolResult {
    return inShape(taskResult(task, handle, remark), this.#shape, task);
  }

  async #cancelQuietly({ agent, id }: TaskRef): Promise<void> {
    await agent.cancel(id).catch(this.#bridge.report);
  }

  async #conclude(agent: BridgedAgent, task: Task, remark?: string): Promise<ToolResult> {
    this.#context.mcpReq.signal.throwIfAborted();
    const ref = { agent, id: task.id };
    const handle = handleOf(ref);
    const question = this.#formsLeft > 0 && questionOf(agent, task);
    if (question) return this.#ask(ref, task, question);
    return !isSettled(task.status.state) && declaresTasksExtension(this.#context)
      ? this.#tasks.create(this.#context, { context: { handle, shape: this.#shape } })
      : this.#result(task, handle, remark);
  }

  async #ask(ref: TaskRef, task: Task, { request, ...asked }: Question): Promise<ToolResult> {
    const { key } = asked;
    const { envelope, send, signal } = this.#context.mcpReq;
    const [handle, forms] = [handleOf(ref), --this.#formsLeft];
    if (envelope) {
      const state = JSON.stringify({ handle, forms, ...asked });
      return inputRequired({ inputRequests: { [key]: request }, requestState: state });
    }
    // The SDK could send the form to an older client itself, but it would lose the handle if that failed.
    let part: Part | undefined;
    try {
      part = responseTo(asked, { [key]: await send(request, { signal, timeout: FORM_TIMEOUT_MS }) })?.part;
    } catch {
      if (this.#canceled) await this.#cancelQuietly(ref);
      return this.#result(task, handle);
    }
    return this.#respond(ref, asked, part);
  }

  /** The model has not seen the handle yet, so a failure gives it. */
  async #respond(ref: TaskRef, question: Asked, part: Part | undefined): Promise<ToolResult> {
    const { agent, id } = ref;
    try {
      if (part) return await this.send(agent, answerMessage(id, question, part));
      return this.#result(
        await agent.get(id),
        handleOf(ref),
        'The user saw the question and did not answer.',
      );
    } catch (error) {
      return errorResult(error, handleOf(ref));
    }
  }
}

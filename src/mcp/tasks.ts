import { type InputResponses, ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/server';
import type { CreateTaskParams, DetailedTask, TaskStore } from '@modelcontextprotocol/server/ext/tasks';
import { hasReason } from '../protocol/errors.ts';
import { isSettled } from '../protocol/task-state.ts';
import type { Directory } from './agent.ts';
import { follow } from './follow.ts';
import { handleOf, parseHandle, type TaskRef } from './handle.ts';
import { noteOf } from './progress.ts';
import { answerMessage, questionOf, responseTo, showsForms } from './questions.ts';
import { explain, inShape, type OutputShape, taskResult } from './results.ts';

const POLLING = { ttlMs: null, pollIntervalMs: 2000 };
/** Long enough for most agents to leave the input-required state before the client polls again. */
const ANSWER_WAIT_MS = 500;

/** When it was made, whether its client shows forms, the shape of a typed result, and the handle. */
const TASK_ID = /^(\d{1,14})\.(forms|plain)(?:-(object|value))?\.(.+)$/s;

interface ParsedTaskId extends TaskRef {
  createdAt: string;
  hasForms: boolean;
  shape: OutputShape | undefined;
}

async function cancelUnlessOver({ agent, id }: TaskRef): Promise<void> {
  await agent.cancel(id).catch((error) => {
    if (!hasReason(error, 'TASK_NOT_CANCELABLE')) throw error;
  });
}

/** MCP tasks as views of A2A tasks. Nothing is stored: an id holds all that the agent does not know. */
export class TaskViews implements TaskStore {
  readonly #directory: Directory;

  constructor(directory: Directory) {
    this.#directory = directory;
  }

  async create({ context, clientCapabilities }: CreateTaskParams) {
    const now = new Date();
    const shape = context?.shape ? `-${context.shape}` : '';
    return {
      taskId: `${now.getTime()}.${showsForms(clientCapabilities) ? 'forms' : 'plain'}${shape}.${context?.handle}`,
      status: 'working' as const,
      createdAt: now.toISOString(),
      lastUpdatedAt: now.toISOString(),
      ...POLLING,
    };
  }

  get(taskId: string): Promise<DetailedTask | undefined> {
    return this.#ifKnown(taskId, async ({ agent, id, createdAt, hasForms, shape }): Promise<DetailedTask> => {
      const task = await agent.get(id);
      const { state, timestamp = '' } = task.status;
      const view = {
        taskId,
        statusMessage: noteOf(task.status),
        createdAt,
        lastUpdatedAt: Date.parse(timestamp) > Date.parse(createdAt) ? timestamp : createdAt,
        ...POLLING,
      };
      if (!isSettled(state)) return { ...view, status: 'working' };
      if (state === 'TASK_STATE_CANCELED') return { ...view, status: 'cancelled' };
      const question = hasForms && questionOf(agent, task);
      if (question)
        return { ...view, status: 'input_required', inputRequests: { [question.key]: question.request } };
      // MCP keeps `failed` for errors of the protocol.
      return {
        ...view,
        status: 'completed',
        result: inShape(taskResult(task, handleOf({ agent, id })), shape, task),
      };
    });
  }

  async update(taskId: string, responses: InputResponses): Promise<boolean> {
    const updated = await this.#ifKnown(taskId, async ({ agent, id }) => {
      const question = questionOf(agent, await agent.get(id));
      const response = question && responseTo(question, responses);
      if (!response) return true;
      // An MCP task cannot ask the same question twice, so an unanswered one would wait for ever.
      if (!response.part) await cancelUnlessOver({ agent, id });
      else {
        const message = answerMessage(id, question, response.part);
        await follow(agent, (signal) => agent.send(message, signal), {
          waitMs: ANSWER_WAIT_MS,
          isAnswer: true,
        });
      }
      return true;
    });
    return updated ?? false;
  }

  async cancel(taskId: string): Promise<boolean> {
    return (await this.#ifKnown(taskId, (ref) => cancelUnlessOver(ref).then(() => true))) ?? false;
  }

  async #ifKnown<Result>(
    taskId: string,
    use: (task: ParsedTaskId) => Promise<Result>,
  ): Promise<Result | undefined> {
    const [, time, forms, shape, handle = ''] = TASK_ID.exec(taskId) ?? [];
    try {
      const ref = parseHandle(this.#directory, handle);
      const createdAt = new Date(Number(time)).toISOString();
      return await use({
        ...ref,
        createdAt,
        hasForms: forms === 'forms',
        shape: shape as OutputShape | undefined,
      });
    } catch (error) {
      if (hasReason(error, 'TASK_NOT_FOUND')) return undefined;
      throw error instanceof ProtocolError
        ? error
        : new ProtocolError(ProtocolErrorCode.InternalError, explain(error));
    }
  }
}

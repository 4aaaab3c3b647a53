import type { AgentClient } from '../client/agent-client.ts';
import { hasReason, isRetryable } from '../protocol/errors.ts';
import { notesMayAnswer } from '../protocol/lenient/answer-fold.ts';
import { answerFor } from '../protocol/lenient/confirmations.ts';
import { inReplyToOf } from '../protocol/questions.ts';
import type { Message, StreamResponse, Task } from '../protocol/types.ts';
import type { BridgedAgent, CardSummary } from './agent.ts';
import { withSignedLinks } from './file-links.ts';

/** A remote agent. It connects when it is first used, and again after it could not be reached. */
export class ConnectedAgent implements BridgedAgent {
  readonly key: string;
  /** As last read. */
  summary: CardSummary | undefined;
  readonly #host: string;
  readonly #connect: () => Promise<AgentClient>;
  #client: Promise<AgentClient> | undefined;

  constructor(key: string, url: URL, connect: () => Promise<AgentClient>) {
    this.key = key;
    this.#host = url.host;
    this.#connect = connect;
  }

  get notesMayAnswer(): boolean {
    return !this.summary || notesMayAnswer(this.summary);
  }

  get name(): string {
    return this.summary?.name || this.#host;
  }

  /**
   * The extended card if the agent gives one, since that has the skills that these credentials may use.
   * If it cannot be had for now, this rejects, and `summary` is the public card.
   */
  async card(signal?: AbortSignal): Promise<CardSummary> {
    const client = await this.#connected();
    this.summary = client.card.capabilities.extendedAgentCard
      ? await client
          .getExtendedCard({ signal })
          .catch((error) => (isRetryable(error) ? this.#fail(error) : client.card))
      : client.card;
    return this.summary;
  }

  async *send(message: Message, signal: AbortSignal): AsyncGenerator<StreamResponse> {
    const client = await this.#connected();
    try {
      const task = await answeredTask(client, message.taskId, signal);
      const parts = answerFor(task?.status.message, message.parts, inReplyToOf(message));
      // A handle leaves the context out, and not every agent infers it from the task.
      const contextId = message.contextId ?? task?.contextId;
      for await (const event of client.stream({ ...message, parts }, { contextId, signal }))
        yield withSignedLinks(client, event, signal);
    } catch (error) {
      this.#fail(error);
    }
  }

  async *subscribe(id: string, signal: AbortSignal): AsyncGenerator<StreamResponse> {
    const client = await this.#connected();
    for await (const event of client.subscribe(id, { signal })) yield withSignedLinks(client, event, signal);
  }

  async get(id: string, signal?: AbortSignal): Promise<Task> {
    const client = await this.#connected();
    return withSignedLinks(
      client,
      await client.getTask(id, { signal }).catch((error) => this.#fail(error)),
      signal,
    );
  }

  async cancel(id: string): Promise<Task> {
    const client = await this.#connected();
    return withSignedLinks(client, await client.cancelTask(id).catch((error) => this.#fail(error)));
  }

  #connected(): Promise<AgentClient> {
    this.#client ??= this.#connect().then(
      (client) => {
        this.summary ??= client.card;
        return client;
      },
      (error) => {
        this.#client = undefined;
        throw error;
      },
    );
    return this.#client;
  }

  /** Drops the connection if the agent cannot be reached, because it may return with other addresses on its card. */
  #fail(error: unknown): never {
    if (hasReason(error, 'UNREACHABLE', 'METHOD_NOT_FOUND')) this.#client = undefined;
    throw error;
  }
}

async function answeredTask(client: AgentClient, taskId: string | undefined, signal: AbortSignal) {
  if (taskId === undefined) return undefined;
  return client.peek(taskId, signal).catch(() => undefined);
}

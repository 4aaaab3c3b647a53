import type { StreamResponse } from '../../protocol/types.ts';
import { INPUT_ID } from '../../protocol/v1_1/live.ts';

export interface Input {
  /** The message's id, or the chunk's. */
  id: string;
  /** Whether the program chose the id. The task may then have had the input since before this session. */
  hasGivenId: boolean;
  /** The request, for the task as it is known by then. */
  request(taskId: string | undefined): Record<string, unknown>;
}

interface Queued extends Input {
  number: number;
  resolve(): void;
  reject(error: unknown): void;
}

/** The inputs that the agent has not acknowledged, oldest first. The agent commits them in order. */
export class InputQueue {
  readonly #queued: Queued[] = [];
  #count = 0;

  get oldest(): Queued | undefined {
    return this.#queued[0];
  }

  /** The oldest input that is later than this number. */
  after(number: number): Queued | undefined {
    return this.#queued[Math.max(0, number + 1 - (this.oldest?.number ?? 0))];
  }

  /** Resolves once the input is acknowledged. */
  add(input: Input): Promise<void> {
    return new Promise((resolve, reject) =>
      this.#queued.push({ ...input, number: ++this.#count, resolve, reject }),
    );
  }

  acknowledgeUpTo(number: number): void {
    while (this.oldest && this.oldest.number <= number) this.#queued.shift()?.resolve();
  }

  /**
   * Acknowledges the inputs that an event shows, of those that have been sent, and with them the earlier ones.
   * One with a given id says nothing of those, since it may have been stored long before them.
   */
  observe({ task, messageUpdate, artifactUpdate }: StreamResponse, lastSent: number): void {
    const messages = messageUpdate ? [messageUpdate.message] : (task?.history ?? []);
    const ids = new Set([
      artifactUpdate?.metadata?.[INPUT_ID],
      ...messages.map(({ messageId }) => messageId),
    ]);
    for (let input = this.oldest; input && input.number <= lastSent; input = this.after(input.number))
      if (ids.delete(input.id) && (!input.hasGivenId || input === this.oldest))
        this.acknowledgeUpTo(input.number);
  }

  rejectAll(error: unknown): void {
    for (const { reject } of this.#queued.splice(0)) reject(error);
  }
}

import { LRUCache } from 'lru-cache';
import type { Message } from '../../protocol/types.ts';
import { ChurnMap } from '../../support/churn-map.ts';

/** Lets a retried send join the first while `reply` runs, and for a while after it. Nothing here is durable. */
export class DirectReplies {
  readonly #running = new ChurnMap<string, Promise<Message | undefined>>();
  readonly #given = new LRUCache<string, string>({
    max: 10_000,
    maxSize: 16 * 1024 * 1024,
    sizeCalculation: (json) => json.length,
    ttl: 10 * 60_000,
  });

  async once(
    sendKey: string | undefined,
    reply: () => Promise<Message | undefined>,
  ): Promise<Message | undefined> {
    if (sendKey === undefined) return reply();
    const given = this.#given.get(sendKey);
    if (given) return JSON.parse(given) as Message;
    // If the first fails, perhaps because its caller left, the retry has its own try.
    const first = this.#running.get(sendKey);
    if (first) return first.catch(() => this.once(sendKey, reply));

    const running = reply();
    this.#running.set(sendKey, running);
    try {
      const message = await running;
      if (message) this.#given.set(sendKey, JSON.stringify(message));
      return message;
    } finally {
      this.#running.delete(sendKey);
    }
  }
}

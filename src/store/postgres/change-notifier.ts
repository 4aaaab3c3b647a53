import { randomUUID } from 'node:crypto';
import pg from 'pg';
import * as z from 'zod';
import { parseJson } from '../../support/json.ts';
import type { Position } from '../task-store.ts';
import { connectionOptions } from './pool.ts';
import type { Query } from './query.ts';

const CHANNEL = 'tasuki';
const BATCH_DELAY_MS = 5;
const RECONNECT_MS = 1000;

/** A notification holds 8,000 bytes. */
const POSITIONS_PER_NOTIFICATION = 80;

const payloadSchema = z.tuple([z.string(), z.array(z.tuple([z.string(), z.int(), z.int(), z.int()]))]);

/**
 * Tells other replicas which tasks have changed. NOTIFY takes a global lock at commit, so it is sent in batches and
 * apart from the writes. Any hint may be lost, and polling then finds the change.
 */
export class ChangeNotifier {
  readonly #url: string;
  readonly #query: Query;
  readonly #senderId = randomUUID();
  readonly #unsent = new Map<string, Position>();
  #sending: Promise<void> | undefined;
  #listener: pg.Client | undefined;
  #reconnect: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(url: string, query: Query) {
    this.#url = url;
    this.#query = query;
  }

  announce(position: Position): void {
    this.#unsent.set(position.taskId, position);
    this.#sending ??= this.#send();
  }

  listen(onHint: (positions: Position[]) => void): void {
    const client = new pg.Client(connectionOptions(this.#url));
    const reconnect = () => {
      if (this.#listener !== client || this.#closed) return;
      this.#listener = undefined;
      client.end().catch(() => {});
      this.#reconnect = setTimeout(() => this.listen(onHint), RECONNECT_MS).unref();
    };
    this.#listener = client.on('error', reconnect).on('end', reconnect);
    client.on('notification', ({ payload = '' }) => {
      // Anyone with access to the database may notify the channel.
      const [sender, changed = []] = payloadSchema.safeParse(parseJson(payload)).data ?? [];
      if (sender !== this.#senderId)
        onHint(changed.map(([taskId, seq, fence, signals]) => ({ taskId, seq, fence, signals })));
    });
    client
      .connect()
      .then(() => client.query(`LISTEN ${CHANNEL}`))
      .catch(reconnect);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#reconnect);
    await Promise.all([this.#sending, this.#listener?.end().catch(() => {})]);
  }

  async #send(): Promise<void> {
    while (this.#unsent.size > 0) {
      await new Promise((resolve) => setTimeout(resolve, BATCH_DELAY_MS));
      const changed = [...this.#unsent.values()].map(({ taskId, seq, fence, signals }) => [
        taskId,
        seq,
        fence,
        signals,
      ]);
      this.#unsent.clear();
      const payloads = [];
      while (changed.length > 0)
        payloads.push(JSON.stringify([this.#senderId, changed.splice(0, POSITIONS_PER_NOTIFICATION)]));
      await this.#query(`SELECT pg_notify('${CHANNEL}', payload) FROM unnest($1::text[]) AS payload`, [
        payloads,
      ]).catch(() => {});
    }
    this.#sending = undefined;
  }
}

import { randomUUID } from 'node:crypto';
import type pg from 'pg';
import * as z from 'zod';
import { hash } from '../../support/hash.ts';
import { parseJson } from '../../support/json.ts';
import type { Log } from '../../support/log.ts';
import type { Position } from '../task-store.ts';
import type { Pool } from './pool.ts';

const BATCH_DELAY_MS = 5;

/** A notification is a transaction, and wakes every replica's listener, so a busy replica sends no more than 50 a second. */
const MIN_INTERVAL_MS = 20;

const RECONNECT_MS = 1000;
const ECHO_TIMEOUT_MS = 2000;

/** A notification holds 8,000 bytes. */
const POSITIONS_PER_NOTIFICATION = 80;

const payloadSchema = z.tuple([z.string(), z.array(z.tuple([z.string(), z.int(), z.int(), z.int()]))]);

/**
 * Tells other replicas which tasks have changed. NOTIFY takes a global lock at commit, so it is sent in batches and
 * apart from the writes. Any hint may be lost, and polling then finds the change.
 */
export class ChangeNotifier {
  readonly #pool: Pool;
  readonly #log: Log | undefined;
  readonly #channel: string;
  readonly #senderId = randomUUID();
  readonly #unsent = new Map<string, Position>();
  #sending: Promise<void> | undefined;
  #listener: pg.Client | undefined;
  #reconnect: NodeJS.Timeout | undefined;
  #echo: NodeJS.Timeout | undefined;
  #sentAt = Number.NEGATIVE_INFINITY;
  #hasWarned = false;
  #closed = false;

  constructor(pool: Pool, log: Log | undefined) {
    const { schema } = pool.connector.url;
    this.#pool = pool;
    this.#log = log;
    this.#channel =
      schema && schema !== 'public' ? `tasuki_${hash('sha256', schema).slice(0, 16)}` : 'tasuki';
  }

  announce(position: Position): void {
    this.#unsent.set(position.taskId, position);
    this.#sending ??= this.#send();
  }

  listen(onHint: (positions: Position[]) => void): void {
    this.#listenUntilLost(onHint)
      .catch(() => {})
      .finally(() => {
        clearTimeout(this.#echo);
        this.#listener?.end().catch(() => {});
        if (!this.#closed) this.#reconnect = setTimeout(() => this.listen(onHint), RECONNECT_MS).unref();
      });
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#reconnect);
    clearTimeout(this.#echo);
    await Promise.all([this.#sending, this.#listener?.end().catch(() => {})]);
  }

  async #listenUntilLost(onHint: (positions: Position[]) => void): Promise<void> {
    const client = await this.#pool.connector.connect();
    this.#listener = client;
    if (this.#closed) return;
    const lost = new Promise<void>((resolve) => client.on('error', () => resolve()).on('end', resolve));
    client.on('notification', ({ payload = '' }) => {
      clearTimeout(this.#echo);
      // Anyone with access to the database may notify the channel.
      const [sender, changed = []] = payloadSchema.safeParse(parseJson(payload)).data ?? [];
      if (sender !== this.#senderId)
        onHint(changed.map(([taskId, seq, fence, signals]) => ({ taskId, seq, fence, signals })));
    });
    await client.query(`LISTEN ${this.#channel}`);
    if (!this.#hasWarned) await this.#testPooler(client);
    await lost;
  }

  /** A pooler gives its clients process ids of its own. In transaction mode it accepts LISTEN, and passes nothing on. */
  async #testPooler(client: pg.Client): Promise<void> {
    const [{ pid }] = (await client.query('SELECT pg_backend_pid() AS pid')).rows;
    if (pid === (client as { processID?: number }).processID || this.#closed) return;
    this.#echo = setTimeout(() => {
      this.#hasWarned = true;
      this.#log?.warn(
        {},
        "LISTEN hears nothing through this pooler, so other replicas' changes are found by polling, up to a second later",
      );
    }, ECHO_TIMEOUT_MS).unref();
    await this.#notify([JSON.stringify([this.#senderId, []])]);
  }

  async #notify(payloads: string[]): Promise<void> {
    const sql = `SELECT pg_notify('${this.#channel}', payload) FROM unnest($1::text[]) AS payload`;
    await this.#pool.query(sql, [payloads]);
  }

  async #send(): Promise<void> {
    while (this.#unsent.size > 0) {
      const delayMs = Math.max(BATCH_DELAY_MS, this.#sentAt + MIN_INTERVAL_MS - performance.now());
      await new Promise((resolve) => setTimeout(resolve, Math.ceil(delayMs)));
      this.#sentAt = performance.now();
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
      await this.#notify(payloads).catch(() => {});
    }
    this.#sending = undefined;
  }
}

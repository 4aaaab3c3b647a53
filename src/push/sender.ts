import { messageOf } from '../protocol/errors.ts';
import { protocolOf } from '../protocol/versions.ts';
import type { TaskStore } from '../store/task-store.ts';
import type { ClaimedWebhook, WebhookName } from '../store/webhook-store.ts';
import { BackgroundJob } from '../support/background-job.ts';
import type { Log } from '../support/log.ts';
import { notificationsFor, type Present } from './notifications.ts';
import type { Poster } from './poster.ts';
import type { Sealer } from './sealer.ts';

const MAX_CONCURRENT_WEBHOOKS = 1000;

/** An origin with this many posts open gets no more claims, so that one dead origin cannot use every slot. */
const CLAIM_SIZE = 50;
const POLL_MS = 500;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 10 * 60_000;

/** A claim lasts this much longer than the timeout of one attempt. */
const CLAIM_MARGIN_MS = 2000;

interface PushSenderOptions {
  store: TaskStore;
  sealer: Sealer;
  poster: Poster;
  present: Present;
  log: Log;
  count(outcome: 'delivered' | 'failed' | 'given-up'): void;
  timeoutMs: number;
  /** How often an empty outbox is read, to find what another process has left in it. */
  idlePollMs: number;
  giveUpAfterMs: number;
  /** The media type of posts, unless the webhook's version fixes one. */
  contentType: string;
}

/** The delay doubles with each failure. Jitter keeps webhooks that failed together from retrying together. */
export function retryDelayMs(earlierFailures: number): number {
  return Math.round(
    Math.min(FIRST_RETRY_MS * 2 ** earlierFailures, LONGEST_RETRY_MS) * (0.5 + Math.random() / 2),
  );
}

/** Delivers the outbox. Each webhook gets its notifications in order, independently of the others. */
export class PushSender {
  readonly #options: PushSenderOptions;
  readonly #ttlMs: number;
  readonly #active = new Map<ClaimedWebhook, { stop: AbortController; done: Promise<void> }>();
  readonly #claiming: BackgroundJob;
  /** The outbox is not read before this time, unless something here has changed it. */
  #quietUntil = 0;
  #isWoken = false;

  constructor(options: PushSenderOptions) {
    this.#options = options;
    this.#claiming = new BackgroundJob(
      POLL_MS,
      () => this.#poll(),
      (err) => options.log.debug({ err }, 'could not read the outbox'),
    );
    this.#ttlMs = options.timeoutMs + CLAIM_MARGIN_MS;
  }

  /** A hint that something may be due. */
  wake(): void {
    this.#isWoken = true;
    this.#claiming.run();
  }

  /** Stops what is being sent to a webhook that has been deleted. */
  abandon({ taskId, id }: WebhookName): void {
    for (const [webhook, { stop }] of this.#active)
      if (webhook.taskId === taskId && webhook.id === id) stop.abort();
  }

  /** Waits up to `graceMs` for deliveries that are in progress. The rest stays in the outbox. */
  async close(graceMs: number): Promise<void> {
    await this.#claiming.stop();
    const stopAll = setTimeout(() => {
      for (const { stop } of this.#active.values()) stop.abort();
    }, graceMs);
    await Promise.all([...this.#active.values()].map(({ done }) => done));
    clearTimeout(stopAll);
    await this.#options.poster.close();
  }

  async #poll(): Promise<void> {
    const { store, idlePollMs } = this.#options;
    if (!this.#isWoken && this.#active.size === 0) {
      if (performance.now() < this.#quietUntil) return;
      const dueInMs = (await store.webhooks.nextDueInMs()) ?? Number.POSITIVE_INFINITY;
      this.#quietUntil = performance.now() + Math.min(dueInMs, idlePollMs, this.#ttlMs - POLL_MS);
      if (dueInMs > 0) return;
    }
    this.#isWoken = false;
    this.#quietUntil = 0;
    await this.#claim();
  }

  async #claim(): Promise<void> {
    const open = new Map<string, number>();
    for (const { origin } of this.#active.keys()) open.set(origin, (open.get(origin) ?? 0) + 1);
    const exceptOrigins = [...open].flatMap(([origin, count]) => (count >= CLAIM_SIZE ? origin : []));
    const limit = Math.min(MAX_CONCURRENT_WEBHOOKS - this.#active.size, CLAIM_SIZE);
    const claimed = await this.#options.store.webhooks.claimDue({ limit, ttlMs: this.#ttlMs, exceptOrigins });
    if (claimed.length === CLAIM_SIZE) this.wake();
    for (const webhook of claimed) {
      const stop = new AbortController();
      const done = this.#drain(webhook, stop.signal)
        .catch((err) =>
          this.#options.log.error({ err, taskId: webhook.taskId }, 'could not update the outbox'),
        )
        .finally(() => {
          if (this.#active.delete(webhook) && this.#active.size === CLAIM_SIZE - 1) this.wake();
        });
      this.#active.set(webhook, { stop, done });
    }
  }

  async #drain(claimed: ClaimedWebhook, stopped: AbortSignal): Promise<void> {
    const { store, present } = this.#options;
    const ttlMs = this.#ttlMs;
    let webhook = claimed;
    for (;;) {
      for await (const { seq, body, isNewBatch } of notificationsFor(store, webhook, present)) {
        const { deliveredSeq } = webhook;
        if (isNewBatch && !(await store.webhooks.record(webhook, { deliveredSeq, ttlMs, batchSeq: seq })))
          return;
        try {
          if (body) await this.#post(webhook, seq, body, stopped);
        } catch (error) {
          if (stopped.aborted) await store.webhooks.record(webhook, { released: true });
          else await this.#recordFailure(webhook, messageOf(error) || 'could not be reached');
          return;
        }
        webhook = {
          ...webhook,
          deliveredSeq: seq,
          batchSeq: undefined,
          attempts: 0,
          failingSince: undefined,
        };
        if (!(await store.webhooks.record(webhook, { deliveredSeq: seq, ttlMs }))) return;
      }
    }
  }

  /** Reads the webhook afresh, since it may have been changed or deleted while earlier events went out. */
  async #post(
    { taskId, id, serial, version }: ClaimedWebhook,
    seq: number,
    body: string | AsyncIterable<string>,
    stopped: AbortSignal,
  ): Promise<void> {
    const { store, sealer, poster, timeoutMs, count } = this.#options;
    const current = (await store.webhooks.list(taskId)).find((webhook) => webhook.id === id);
    if (!current) return;
    const target = await sealer.open(current.config);
    const contentType = protocolOf(version).pushContentType ?? this.#options.contentType;
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(new Error(`gave no answer in ${timeoutMs} ms`)), timeoutMs);
    const signal = AbortSignal.any([stopped, timeout.signal]);
    await poster
      .post({ target, body, contentType, deliveryId: `${taskId}.${serial}.${seq}`, signal })
      .finally(() => clearTimeout(timer));
    count('delivered');
  }

  async #recordFailure(webhook: ClaimedWebhook, error: string): Promise<void> {
    const { store, log, count, giveUpAfterMs } = this.#options;
    const { taskId, id, origin, attempts, failingSince = Date.now() } = webhook;
    const retryInMs = Date.now() - failingSince < giveUpAfterMs ? retryDelayMs(attempts) : undefined;
    const fields = { taskId, webhookId: id, origin, attempts: attempts + 1, error, retryInMs };
    if (retryInMs === undefined) log.error(fields, 'gave up on a webhook');
    else log.warn(fields, 'a webhook failed');
    count(retryInMs === undefined ? 'given-up' : 'failed');
    await store.webhooks.record(webhook, { error, retryInMs });
  }
}

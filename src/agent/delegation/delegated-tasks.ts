import { LRUCache } from 'lru-cache';
import { hasReason, isRetryable } from '../../protocol/errors.ts';
import type { SendMessageResponse } from '../../protocol/types.ts';
import type { Log } from '../../support/log.ts';
import type { CallRecord } from '../journal/format.ts';
import { type DelegateClient, findBegunTask } from './client.ts';
import { latestSend, sendKeyOf } from './latest-send.ts';

/** What this process knows of a delegation, beyond its record. */
export interface KnownDelegation {
  client: DelegateClient;
  /** The latest attempt at the opening message. */
  opening?: Promise<SendMessageResponse>;
  canceling?: Promise<boolean>;
}

/** A message that another process was sending may take this long to show in the other agent's list. */
const IN_FLIGHT_MS = 30_000;
const CANCEL_TIMEOUT_MS = 10_000;

/** Cancels the tasks that an agent has delegated. Only the agent's code has their clients, so it registers them here. */
export class DelegatedTasks {
  readonly #known = new LRUCache<string, KnownDelegation>({ max: 1000 });
  readonly #log: Log;

  constructor(log: Log) {
    this.#log = log;
  }

  register(taskId: string, { key }: CallRecord, client: DelegateClient): KnownDelegation {
    const known = Object.assign(this.#known.get(taskId + key) ?? {}, { client });
    this.#known.set(taskId + key, known);
    return known;
  }

  get(taskId: string, { key }: CallRecord): KnownDelegation | undefined {
    return this.#known.get(taskId + key);
  }

  forget(taskId: string, { key }: CallRecord): void {
    this.#known.delete(taskId + key);
  }

  /** Tries once, and resolves to whether there is nothing more to do. `endedAt` is when the delegation stopped sending. */
  cancel(taskId: string, record: CallRecord, known: KnownDelegation, endedAt: number): Promise<boolean> {
    known.canceling ??= this.#cancel(taskId, record, known, endedAt).then((done) => {
      if (!done) known.canceling = undefined;
      return done;
    });
    return known.canceling;
  }

  async #cancel(
    taskId: string,
    record: CallRecord,
    { client, opening }: KnownDelegation,
    endedAt: number,
  ): Promise<boolean> {
    const { messageId, at, reply } = latestSend(record, taskId);
    const sent = reply ?? record.children.find(({ key }) => key === sendKeyOf(record))?.entry.outcome;
    try {
      const opened = reply ?? (await opening?.catch(() => undefined));
      const id = opened ? opened.task?.id : await findBegunTask(client, messageId, at);
      if (id) await client.cancelTask(id, { signal: AbortSignal.timeout(CANCEL_TIMEOUT_MS) });
      return Boolean(id ?? sent ?? opening) || Date.now() - endedAt > IN_FLIGHT_MS;
    } catch (err) {
      if (hasReason(err, 'TASK_NOT_CANCELABLE') || hasReason(err, 'TASK_NOT_FOUND')) return true;
      const willRetry = isRetryable(err) || err instanceof DOMException || hasReason(err, 'INTERNAL_ERROR');
      this.#log.warn(
        { err, taskId, delegation: record.name, willRetry },
        'could not cancel a delegated task',
      );
      return !willRetry;
    }
  }
}

/** A cancel that has not got through in this time is given up. */
export const GIVE_UP_CANCEL_MS = 7 * 24 * 3600_000;

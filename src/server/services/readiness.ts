import { randomBytes } from 'node:crypto';
import type { TaskLog } from '../../runtime/log/task-log.ts';
import { storeUnavailable } from '../../store/task-store.ts';
import type { Log } from '../../support/log.ts';

const SETTING = 'readiness';
const MIN_INTERVAL_MS = 1000;

/** A disk that has refused a task often has room for one small row, so after a failure the test is this large. */
const RECOVERY_BYTES = 1024 * 1024;

/** Finds out whether the store takes writes, by making one. However often it is asked, it writes once a second at most. */
export class Readiness {
  readonly #taskLog: TaskLog;
  readonly #log: Log;
  #last: Promise<void> = Promise.resolve();
  #validUntil = 0;
  #seenFailures = 0;
  #isFailing = false;

  constructor(taskLog: TaskLog, log: Log) {
    this.#taskLog = taskLog;
    this.#log = log;
  }

  /** Rejects if the store is down, full or read-only. */
  check(): Promise<void> {
    if (performance.now() >= this.#validUntil) {
      this.#validUntil = Number.POSITIVE_INFINITY;
      this.#last = this.#write().finally(() => {
        this.#validUntil = performance.now() + MIN_INTERVAL_MS;
      });
    }
    return this.#last;
  }

  async #write(): Promise<void> {
    const { store, failedWrites } = this.#taskLog;
    const bytes = this.#isFailing || failedWrites > this.#seenFailures ? RECOVERY_BYTES : 8;
    this.#seenFailures = failedWrites;
    try {
      await store.putSetting(SETTING, randomBytes(bytes / 2).toString('hex'));
    } catch (err) {
      if (!this.#isFailing) this.#log.error({ err }, 'not ready, since the store takes no writes');
      this.#isFailing = true;
      throw storeUnavailable(err);
    }
    if (this.#isFailing) this.#log.info({}, 'ready again');
    this.#isFailing = false;
  }
}

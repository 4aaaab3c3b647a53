import type { Worker } from 'node:worker_threads';
import { messageOf } from '../../protocol/errors.ts';
import { startWorker } from '../../support/start-worker.ts';
import type { WriteCall, WriteOutcome } from './commit.ts';
import { ExitLock } from './exit-lock.ts';
import type { SqliteOptions } from './open.ts';

interface PendingCommit {
  count: number;
  resolve(outcomes: WriteOutcome[]): void;
  reject(error: unknown): void;
}

export function warnThreadFailed(error: unknown): void {
  process.emitWarning(`The store's writer thread failed, so writes are slower: ${messageOf(error)}`);
}

/** Commits lists of writes, in order, on a thread with a connection of its own. */
export class WriterThread {
  /** False until the thread has opened the database, and once it has failed. */
  ready = false;
  readonly #worker: Worker;
  readonly #exited: Promise<unknown>;
  readonly #waiting: PendingCommit[] = [];
  #closing = false;

  constructor(path: string, options: SqliteOptions) {
    const exitLock = new ExitLock();
    this.#worker = startWorker(import.meta.url, 'writer-main', { path, options, exitLock: exitLock.state })
      .on('message', (outcomes) => this.#onReply(outcomes))
      .on('error', (error) => this.#fail(error));
    const onExit = () => exitLock.close();
    process.on('exit', onExit);
    this.#exited = new Promise((resolve) => this.#worker.once('exit', resolve)).then(() =>
      process.off('exit', onExit),
    );
  }

  get busy(): boolean {
    return this.#waiting.length > 0;
  }

  commit(calls: WriteCall[]): Promise<WriteOutcome[]> {
    return new Promise((resolve, reject) => {
      this.#worker.postMessage(calls);
      if (this.#waiting.push({ count: calls.length, resolve, reject }) === 1) this.#worker.ref();
    });
  }

  /** Call this only when the thread is not busy. */
  async close(): Promise<void> {
    this.#closing = true;
    this.#worker.ref();
    this.#worker.postMessage(null);
    await this.#exited;
  }

  /** One reply may hold the outcomes of several calls to `commit`. */
  #onReply(outcomes: WriteOutcome[]): void {
    this.ready = true;
    while (outcomes.length > 0) {
      const { count, resolve } = this.#waiting.shift() as PendingCommit;
      resolve(outcomes.splice(0, count));
    }
    if (!this.busy && !this.#closing) this.#worker.unref();
  }

  #fail(error: unknown): void {
    this.ready = false;
    // Errors and messages use separate channels, so a reply may still arrive.
    this.#worker.removeAllListeners('message');
    warnThreadFailed(error);
    for (const { reject } of this.#waiting.splice(0)) reject(error);
  }
}

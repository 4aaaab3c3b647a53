import { once } from 'node:events';
import { resolve } from 'node:path';
import { Worker } from 'node:worker_threads';
import type { WriteCall, WriteOutcome } from './commit.ts';
import type { Committer } from './group-commit.ts';
import type { SqliteOptions } from './open.ts';

/** A thread runs only JavaScript, so this is the built file, from the source too. */
const MAIN = new URL('../../../dist/store/sqlite/writer-main.js', import.meta.url);

/** Commits on a thread of its own, so that no request waits behind an fsync, a checkpoint or another process's lock. */
export class WriterThread implements Committer {
  readonly #workerData: object;
  #worker: Worker | undefined;
  #waiting: { resolve(outcomes: WriteOutcome[]): void; reject(error: unknown): void } | undefined;

  constructor(path: string, options: SqliteOptions) {
    this.#workerData = { path: resolve(path), options };
  }

  commit(calls: WriteCall[]): Promise<WriteOutcome[]> {
    return new Promise((resolve, reject) => {
      this.#worker ??= this.#start();
      this.#waiting = { resolve, reject };
      this.#worker.postMessage(calls);
      this.#worker.ref();
    });
  }

  async close(): Promise<void> {
    const worker = this.#worker;
    if (!worker) return;
    worker.ref();
    worker.postMessage(null);
    await once(worker, 'exit');
  }

  #start(): Worker {
    // Two copies of SQLite in one process would break each other's locks, so a flag that picks the driver is passed on.
    const execArgv = process.execArgv.filter((flag) => flag.endsWith('experimental-sqlite'));
    const worker = new Worker(MAIN, { workerData: this.#workerData, execArgv });
    return worker
      .on('message', (outcomes) => {
        worker.unref();
        this.#waiting?.resolve(outcomes);
      })
      .on('error', (error) => {
        this.#worker = undefined;
        this.#waiting?.reject(error);
      });
  }
}

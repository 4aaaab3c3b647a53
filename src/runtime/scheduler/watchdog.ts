import { AsyncLocalStorage } from 'node:async_hooks';
import type { Worker } from 'node:worker_threads';
import type { Lease } from '../../store/task-store.ts';
import type { Log } from '../../support/log.ts';
import { startWorker } from '../../support/start-worker.ts';

export type WatchedTurn = Lease & { contextId: string };

export interface WatchdogData {
  store: string;
  leaseMs: number;
  beatMs: number;
  /** The main thread adds one every `beatMs`. */
  beats: Int32Array;
  /** Evaluated on the main thread, it gives the watched turn that is running there. */
  expression: string;
}

const RUNNING = 'tasuki.watchedTurn';
const running = new AsyncLocalStorage<WatchedTurn>();

/**
 * A turn that spins blocks its replica, and then each replica that takes it over. So while a turn that was cut off runs
 * again, a second thread watches the event loop, and fails the task that blocks it.
 */
export class Watchdog {
  readonly #store: string | undefined;
  readonly #leaseMs: number;
  readonly #log: Log;
  readonly #watched = new Map<string, WatchedTurn>();
  #started: { worker: Worker; timer: NodeJS.Timeout } | undefined;

  /** Without the location of a store that a thread can open, it does nothing. */
  constructor(store: string | undefined, leaseMs: number, log: Log) {
    this.#store = store;
    this.#leaseMs = leaseMs;
    this.#log = log;
  }

  /** Call the function that this returns when the turn is over. */
  watch(turn: WatchedTurn): () => void {
    if (this.#watched.size === 0) this.#start();
    this.#watched.set(turn.taskId, turn);
    return () => {
      if (this.#watched.get(turn.taskId) !== turn) return;
      this.#watched.delete(turn.taskId);
      if (this.#watched.size === 0) this.#stop();
    };
  }

  /** If the task is watched, the thread can tell when the code that `work` starts is running. */
  around<Result>(taskId: string, work: () => Result): Result {
    const turn = this.#watched.get(taskId);
    return turn ? running.run(turn, work) : work();
  }

  #start(): void {
    if (this.#store === undefined) return;
    const failed = (err: unknown) =>
      this.#log.warn({ err }, 'cannot watch for a task that blocks the event loop');
    const beatMs = Math.ceil(this.#leaseMs / 10);
    const beats = new Int32Array(new SharedArrayBuffer(4));
    const expression = `globalThis[Symbol.for('${RUNNING}')]()`;
    const data: WatchdogData = { store: this.#store, leaseMs: this.#leaseMs, beatMs, beats, expression };
    Reflect.set(globalThis, Symbol.for(RUNNING), () => running.getStore());
    try {
      const worker = startWorker(import.meta.url, 'watchdog-main', data).on('error', failed);
      worker.unref();
      this.#started = { worker, timer: setInterval(() => Atomics.add(beats, 0, 1), beatMs).unref() };
    } catch (error) {
      failed(error);
    }
  }

  #stop(): void {
    clearInterval(this.#started?.timer);
    this.#started?.worker.postMessage('stop');
    this.#started = undefined;
  }
}

import type { WriteCall, WriteOutcome, Writes } from './commit.ts';
import { type WriterThread, warnOfNoThread } from './writer-thread.ts';

interface PendingWrite {
  call: WriteCall;
  resolve(result: never): void;
  reject(error: unknown): void;
}

/** Few enough that the writer has work while this thread is still reading requests. */
const HAND_OVER_AT = 12;

/**
 * Commits together the writes that one turn of the event loop brings. Under load they go to a thread, so that requests
 * are served meanwhile. Writes that come one by one are committed here, since waking a thread takes longer.
 */
export class GroupCommit {
  readonly #commitHere: (calls: WriteCall[]) => WriteOutcome[];
  #startThread: (() => WriterThread) | undefined;
  #thread: WriterThread | undefined;
  #lastCount = 0;
  #pending: PendingWrite[] = [];
  #last: Promise<void> | undefined;
  #closed = false;

  constructor(commitHere: (calls: WriteCall[]) => WriteOutcome[], startThread?: () => WriterThread) {
    this.#commitHere = commitHere;
    this.#startThread = startThread;
  }

  write<Name extends keyof Writes>(
    ...call: [Name, ...Parameters<Writes[Name]>]
  ): Promise<ReturnType<Writes[Name]>> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new Error('The store is closed');
      const count = this.#pending.push({ call, resolve, reject });
      if (count === 1) setImmediate(() => this.#handOver());
      else if (count >= HAND_OVER_AT && this.#thread?.ready) this.#handOver();
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#handOver();
    await this.#last;
    await this.#thread?.close();
  }

  #handOver(): void {
    if (this.#pending.length > 0) this.#last = this.#commit(this.#pending.splice(0));
  }

  async #commit(writes: PendingWrite[]): Promise<void> {
    try {
      const outcomes = await this.#commitSomewhere(writes.map(({ call }) => call));
      for (const [index, outcome] of outcomes.entries()) {
        if ('error' in outcome) writes[index]?.reject(outcome.error);
        else writes[index]?.resolve(outcome.result as never);
      }
    } catch (error) {
      for (const { reject } of writes) reject(error);
    }
  }

  #commitSomewhere(calls: WriteCall[]): WriteOutcome[] | Promise<WriteOutcome[]> {
    const isUnderLoad = this.#thread?.busy || calls.length > 1 || this.#lastCount > 1;
    this.#lastCount = calls.length;
    if (isUnderLoad && !this.#closed) this.#thread ??= this.#startOnce();
    return isUnderLoad && this.#thread?.ready ? this.#thread.commit(calls) : this.#commitHere(calls);
  }

  /** A process may be forbidden to have threads. */
  #startOnce(): WriterThread | undefined {
    try {
      return this.#startThread?.();
    } catch (error) {
      this.#startThread = undefined;
      warnOfNoThread(error);
      return undefined;
    }
  }
}

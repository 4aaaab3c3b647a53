import type { WriteCall, WriteOutcome, Writes } from './commit.ts';
import { type WriterThread, warnThreadFailed } from './writer-thread.ts';

interface PendingWrite {
  call: WriteCall;
  resolve(result: never): void;
  reject(error: unknown): void;
}

/** A batch of this size is sent early, so that the writer works while this thread reads more requests. */
const FLUSH_AT = 12;

/**
 * Commits the writes of one event loop iteration together. Under load they go to the writer thread, so that requests are
 * served meanwhile. A single write is committed on this thread, which is faster than waking the other.
 */
export class GroupCommit {
  readonly #commitInline: (calls: WriteCall[]) => WriteOutcome[];
  #startThread: (() => WriterThread) | undefined;
  #thread: WriterThread | undefined;
  #lastCount = 0;
  #pending: PendingWrite[] = [];
  #last: Promise<void> | undefined;
  #closed = false;

  constructor(commitInline: (calls: WriteCall[]) => WriteOutcome[], startThread?: () => WriterThread) {
    this.#commitInline = commitInline;
    this.#startThread = startThread;
  }

  write<Name extends keyof Writes>(
    ...call: [Name, ...Parameters<Writes[Name]>]
  ): Promise<ReturnType<Writes[Name]>> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new Error('The store is closed');
      const count = this.#pending.push({ call, resolve, reject });
      if (count === 1) setImmediate(() => this.#flush());
      else if (count >= FLUSH_AT && this.#thread?.ready) this.#flush();
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#flush();
    await this.#last;
    await this.#thread?.close();
  }

  #flush(): void {
    if (this.#pending.length > 0) this.#last = this.#commit(this.#pending.splice(0));
  }

  async #commit(writes: PendingWrite[]): Promise<void> {
    try {
      const outcomes = await this.#dispatch(writes.map(({ call }) => call));
      for (const [index, outcome] of outcomes.entries()) {
        if ('error' in outcome) writes[index]?.reject(outcome.error);
        else writes[index]?.resolve(outcome.result as never);
      }
    } catch (error) {
      for (const { reject } of writes) reject(error);
    }
  }

  #dispatch(calls: WriteCall[]): WriteOutcome[] | Promise<WriteOutcome[]> {
    const isUnderLoad = this.#thread?.busy || calls.length > 1 || this.#lastCount > 1;
    this.#lastCount = calls.length;
    if (isUnderLoad && !this.#closed) this.#thread ??= this.#startOnce();
    return isUnderLoad && this.#thread?.ready ? this.#thread.commit(calls) : this.#commitInline(calls);
  }

  /** A process may be forbidden to have threads. */
  #startOnce(): WriterThread | undefined {
    try {
      return this.#startThread?.();
    } catch (error) {
      this.#startThread = undefined;
      warnThreadFailed(error);
      return undefined;
    }
  }
}

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { WriteCall, WriteOutcome, Writes } from './commit.ts';

/** It is given one list at a time. */
export interface Committer {
  commit(calls: WriteCall[]): WriteOutcome[] | Promise<WriteOutcome[]>;
  close?(): Promise<void>;
}

interface PendingWrite {
  call: WriteCall;
  resolve(result: never): void;
  reject(error: unknown): void;
}

const MOST_TURNS = 8;

/** Commits together the writes that gather while earlier ones are being committed. */
export class GroupCommit {
  readonly #committer: Committer;
  #pending: PendingWrite[] = [];
  #working: Promise<void> | undefined;
  #closed = false;

  constructor(committer: Committer) {
    this.#committer = committer;
  }

  write<Name extends keyof Writes>(
    ...call: [Name, ...Parameters<Writes[Name]>]
  ): Promise<ReturnType<Writes[Name]>> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new Error('The store is closed');
      this.#pending.push({ call, resolve, reject });
      this.#working ??= this.#work();
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#working;
    await this.#committer.close?.();
  }

  async #work(): Promise<void> {
    while (this.#pending.length > 0) {
      await this.#gather();
      const writes = this.#pending;
      this.#pending = [];
      try {
        const outcomes = await this.#committer.commit(writes.map(({ call }) => call));
        for (const [index, outcome] of outcomes.entries()) {
          if ('error' in outcome) writes[index]?.reject(outcome.error);
          else writes[index]?.resolve(outcome.result as never);
        }
      } catch (error) {
        for (const { reject } of writes) reject(error);
      }
    }
    this.#working = undefined;
  }

  /** A commit costs far more than a write, so under load it waits while each turn of the loop brings more. */
  async #gather(): Promise<void> {
    for (let turns = 0, count = 0; turns < MOST_TURNS && count < this.#pending.length; turns++) {
      count = this.#pending.length;
      await nextTurn();
    }
  }
}

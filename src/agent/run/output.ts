import type { StreamResponse } from '../../protocol/types.ts';
import type { Turn } from '../../runtime/driver.ts';
import type { Memo } from '../../store/task-store.ts';
import type { CallRecord } from '../journal/format.ts';
import type { Versioning } from './versioning.ts';

/** A run's writes. They wait here during a replay and between turns, so code that does not fit its task writes nothing. */
export class Output {
  /** The latest turn that was opened for writing. */
  turn: Turn | undefined;
  readonly #versioning: Versioning;
  #waiting: ((turn: Turn | undefined) => void)[] = [];
  #closed = false;

  constructor(versioning: Versioning) {
    this.#versioning = versioning;
  }

  get isLive(): boolean {
    return !this.#closed && this.turn?.over === false;
  }

  open(turn: Turn): void {
    this.turn = turn;
    if (this.isLive) for (const write of this.#waiting.splice(0)) write(turn);
  }

  /** Drops what is waiting, and every later write. */
  close(): void {
    this.#closed = true;
    for (const write of this.#waiting.splice(0)) write(undefined);
  }

  /** Resolves to the turn once it takes writes, or to nothing if it never will. */
  live(): Promise<Turn | undefined> {
    return new Promise((resolve) => this.#write(resolve));
  }

  /** Gives a promise only if the code should wait for the store to catch up. */
  emit(event: StreamResponse): Promise<unknown> | undefined {
    if (this.isLive) return this.turn?.writer.add(event);
    return void this.#write((turn) => turn?.writer.add(event));
  }

  save({ key, entry }: CallRecord): void {
    this.remember([key, entry]);
  }

  /** The journal's header goes with any memo, if it has changed. */
  remember(memo?: Memo): void {
    this.#write((turn) => {
      for (const one of [turn && this.#versioning.takeUnsaved(), memo]) if (one) turn?.writer.remember(one);
    });
  }

  /** For a write that must be made even if the task has been canceled meanwhile. */
  alongside(write: () => Promise<void>): void {
    if (this.turn) this.turn.writeAlongside(write);
    else this.#write((turn) => turn?.writeAlongside(write));
  }

  needCleanup(needed: boolean): void {
    this.#write((turn) => turn?.writer.needCleanup(needed));
  }

  /** Resolves to whether everything so far is stored. */
  async commit(): Promise<boolean> {
    return (await (this.isLive ? this.turn : await this.live())?.writer.flush()) ?? false;
  }

  #write(write: (turn: Turn | undefined) => void): void {
    if (this.#closed) write(undefined);
    else if (this.isLive) write(this.turn);
    else this.#waiting.push(write);
  }
}

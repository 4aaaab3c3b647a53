import type { StreamResponse } from '../protocol/types.ts';
import { generationOf } from '../protocol/v1_1/timeline-fold.ts';

/** Checks the order of a task's events by their generations, where they have any. */
export class Generations {
  #last: bigint | undefined;
  #lastWasUpdate = false;
  #isKept = true;

  /** That of the last event which was taken, if the agent keeps generations. */
  get last(): string | undefined {
    return this.#isKept ? this.#last?.toString() : undefined;
  }

  /** An `old` event is in what the reader has. After a `gap`, the task must be read again. */
  take(event: StreamResponse): 'next' | 'old' | 'gap' {
    const given = generationOf(event);
    const [last, generation] = [this.#last, given === undefined ? given : BigInt(given)];
    // Two updates in a row with one generation show that the agent does not count (§3.2.7).
    if (generation === undefined || (!event.task && this.#lastWasUpdate && generation === last))
      this.#isKept = false;
    if (!this.#isKept || generation === undefined) return 'next';
    if (last !== undefined && (event.task ? generation < last : generation <= last)) return 'old';
    if (last !== undefined && !event.task && generation > last + 1n) return 'gap';
    [this.#last, this.#lastWasUpdate] = [generation, !event.task];
    return 'next';
  }
}

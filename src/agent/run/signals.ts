import type { Signal } from '../../store/task-store.ts';
import type { CallRecord, Entry } from '../journal/format.ts';

/** The signals that a run has read, and which calls have taken them. */
export class Signals {
  /** Those that a retry has inherited come first. Their numbers end at 0. */
  readonly #all: Signal[] = [];
  readonly #byKey = new Map<string, Signal>();
  readonly #untaken = new Map<string, Signal[]>();
  readonly #takers = new Map<number, Entry[]>();

  readonly #inherited: number;

  constructor(records: CallRecord[], inherited: Signal[]) {
    this.#inherited = inherited.length;
    this.add(inherited);
    for (const { entry } of records) this.#noteTaker(entry);
  }

  /** The number of the last one. */
  get seen(): number {
    return this.#all.length - this.#inherited;
  }

  /** Gives those that were not known yet. */
  add(signals: Signal[]): Signal[] {
    const added = signals.filter(({ number }) => number > this.seen);
    for (const signal of added) {
      this.#all.push(signal);
      // An event that the failed task had taken may be sent again.
      if (signal.key !== undefined && this.#byKey.has(signal.key)) continue;
      if (signal.key !== undefined) this.#byKey.set(signal.key, signal);
      const queue = this.#untaken.get(signal.name) ?? [];
      queue.push(signal);
      this.#untaken.set(signal.name, queue);
    }
    return added;
  }

  withKey(key: string | undefined): Signal | undefined {
    return key === undefined ? undefined : this.#byKey.get(key);
  }

  isFree({ number }: Signal): boolean {
    return this.#takers.get(number)?.every(({ unused }) => unused) ?? true;
  }

  firstUntaken(name: string): Signal | undefined {
    const queue = this.#untaken.get(name) ?? [];
    while (queue[0] && !this.isFree(queue[0])) queue.shift();
    return queue[0];
  }

  /** Oldest first. */
  untaken(name: string): Signal[] {
    return this.firstUntaken(name) ? (this.#untaken.get(name) ?? []).filter((one) => this.isFree(one)) : [];
  }

  take(entry: Entry, signals: Signal[]): void {
    entry.signals = signals.map(({ number }) => number);
    this.#noteTaker(entry);
  }

  takenBy({ signals = [] }: Entry): Signal[] {
    return signals.map((number) => this.#all[this.#inherited + number - 1] as Signal);
  }

  #noteTaker(entry: Entry): void {
    for (const number of entry.signals ?? [])
      this.#takers.set(number, [...(this.#takers.get(number) ?? []), entry]);
  }
}

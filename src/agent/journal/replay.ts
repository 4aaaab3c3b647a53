import type { CallRecord, Kind } from './format.ts';

const orderOf = ({ entry }: CallRecord) => entry.order ?? Number.POSITIVE_INFINITY;

/** These only make other calls, so a replay goes into them if they are unfinished. */
const COMPOSITE: Kind[] = ['delegate', 'handler'];

function expectedIn(records: CallRecord[]): CallRecord[] {
  return records.flatMap((record) => {
    const { kind, entry, children } = record;
    if (kind === 'artifact' || entry.optional) return [];
    const isEntered = COMPOSITE.includes(kind) && !entry.outcome && !entry.legacy;
    return isEntered ? [record, ...expectedIn(children)] : record;
  });
}

/** What a replay still expects of the code: to make each recorded call, and to take each outcome in order. */
export class Replay {
  /** In the order of their outcomes. Calls that have none come last. */
  readonly #expected: CallRecord[];
  readonly #claimed = new Set<CallRecord>();
  readonly #delivered = new Set<CallRecord>();
  #next = 0;

  constructor(roots: CallRecord[]) {
    this.#expected = expectedIn(roots).sort((a, b) =>
      orderOf(a) === orderOf(b) ? 0 : orderOf(a) - orderOf(b),
    );
  }

  /** The first call that the replay is waiting for. */
  get next(): CallRecord | undefined {
    while (this.#next < this.#expected.length && this.#isPast(this.#expected[this.#next] as CallRecord))
      this.#next++;
    return this.#expected[this.#next];
  }

  /** Whether every outcome that was recorded before this one has been delivered. */
  allows(record: CallRecord): boolean {
    const { next } = this;
    return !next || orderOf(record) <= orderOf(next);
  }

  claimed(record: CallRecord): void {
    this.#claimed.add(record);
  }

  delivered(record: CallRecord): void {
    this.#delivered.add(record);
  }

  /** The calls that hold the replay up: the next one, and those after it up to the first that the code has made. */
  missing(): CallRecord[] {
    const rest = this.#expected.slice(this.#next).filter((record) => !this.#isPast(record));
    const made = rest.findIndex((record, index) => index > 0 && this.#claimed.has(record));
    return made < 0 ? rest : rest.slice(0, made);
  }

  #isPast(record: CallRecord): boolean {
    const { optional, order } = record.entry;
    return optional === true || (order === undefined ? this.#claimed : this.#delivered).has(record);
  }
}

import { type CallRecord, type Entry, FORMAT, type Kind, keyOf } from './format.ts';

interface MadeCall {
  stem: string;
  branch: string;
  blocking: boolean;
  isImmediate: boolean;
}

/** One execution of `run`, or of a call that encloses others. It pairs the calls that are made with those that were recorded. */
export class CallScope {
  /** The enclosing call. The top level has none. */
  readonly record: CallRecord | undefined;
  /** Its attempt has failed, so a call that still comes from it never begins. */
  closed = false;
  /** If this is set, it gets each call that is made. */
  calls: MadeCall[] | undefined;
  /** Whether any call has been made. */
  hasCalls = false;
  #counts: Map<string, number> | undefined;
  #expected: Set<CallRecord> | undefined;
  /** By stem and branch, for calls that came after outside work: whether a trace has failed for one, or it has been reported. */
  readonly #lateCalls = new Map<string, 'traced' | 'untraced' | 'reported'>();
  readonly #unclaimed = new Map<string, CallRecord[]>();
  readonly #lastOccurrence = new Map<string, number>();

  constructor(recorded: CallRecord[], record?: CallRecord) {
    this.record = record;
    for (const call of recorded) {
      const namesakes = this.#unclaimed.get(call.stem) ?? [];
      namesakes.push(call);
      this.#unclaimed.set(call.stem, namesakes);
      this.#lastOccurrence.set(call.stem, call.occurrence);
    }
  }

  get key(): string {
    return this.record?.key ?? '';
  }

  /** The recorded calls of one kind and name that this execution has not made yet, oldest first. */
  unclaimed(stem: string): readonly CallRecord[] {
    return this.#unclaimed.get(stem) ?? [];
  }

  claim(record: CallRecord): CallRecord {
    const namesakes = this.#unclaimed.get(record.stem) as CallRecord[];
    namesakes.splice(namesakes.indexOf(record), 1);
    this.#expected?.delete(record);
    return record;
  }

  /** From now on, the recorded calls that have an outcome, or that the caller has seen, must be made again before any new one. */
  expectRecorded(): void {
    const isExpected = ({ entry }: CallRecord) => (entry.order !== undefined || entry.shown) && !entry.legacy;
    this.#expected = new Set(this.record?.children.filter(isExpected));
  }

  /** The expected calls that have not been made. */
  skipped(): CallRecord[] {
    return this.#expected?.size ? [...this.#expected].filter(({ entry }) => !entry.optional) : [];
  }

  /** How many times this execution has counted a name, this time included. It is for what is not a call. */
  count(name: string): number {
    this.#counts ??= new Map();
    const count = (this.#counts.get(name) ?? 0) + 1;
    this.#counts.set(name, count);
    return count;
  }

  /** Whether a later call has the same kind and name. */
  hasLaterNamesake({ stem, occurrence }: CallRecord): boolean {
    return occurrence < (this.#lastOccurrence.get(stem) ?? 0);
  }

  /** Gives true, once, if namesakes came after outside work and no trace tells them apart. A replay could swap them. */
  isAmbiguous({ stem, branch, blocking, isImmediate }: MadeCall): boolean {
    if (isImmediate) return false;
    const earlier = this.#lateCalls.get(stem + branch);
    if (earlier === 'reported') return false;
    const isAmbiguous = earlier === 'untraced' || (earlier === 'traced' && !blocking);
    this.#lateCalls.set(stem + branch, isAmbiguous ? 'reported' : blocking ? 'traced' : 'untraced');
    return isAmbiguous;
  }

  /** No call will be paired with these records. Their occurrences stay taken. */
  forget(isUnwanted: (record: CallRecord) => boolean): void {
    for (const [stem, records] of this.#unclaimed)
      this.#unclaimed.set(
        stem,
        records.filter((record) => !isUnwanted(record)),
      );
  }

  /** Gives a new call its identity. */
  add(stem: string, kind: Kind, name: string, fields?: Partial<Entry>): CallRecord {
    const occurrence = (this.#lastOccurrence.get(stem) ?? 0) + 1;
    this.#lastOccurrence.set(stem, occurrence);
    const entry: Entry = { format: FORMAT, from: Date.now(), ...fields };
    const record = {
      key: keyOf(stem, occurrence),
      stem,
      occurrence,
      kind,
      name,
      entry,
      parent: this.record,
      children: [],
    };
    this.record?.children.push(record);
    return record;
  }
}

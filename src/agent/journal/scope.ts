import { type CallRecord, type Entry, FORMAT, type Kind, keyOf } from './format.ts';

/** One execution of `run`, or of a call that encloses others. It pairs the calls that are made with those that were recorded. */
export class Scope {
  /** The enclosing call. The top level has none. */
  readonly record: CallRecord | undefined;
  /** Its attempt has failed, so a call that still comes from it never begins. */
  closed = false;
  callsMade = 0;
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
    return record;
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

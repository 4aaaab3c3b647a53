import type { Memo } from '../store/task-store.ts';

/** The memos by kind. Stored tasks depend on these shapes and on the format of the keys. */
interface Memos {
  ask: { questionId: string };
  step: { result?: unknown } | { error: { name: string; message: string } };
  artifact: { artifactId: string; complete: boolean };
}

export interface Slot<Kind extends keyof Memos> {
  key: string;
  /** What an earlier turn left here. */
  recorded: Memos[Kind] | undefined;
  memo(value: Memos[Kind]): Memo;
}

/** Matches the calls of a turn, which runs from the top, with what earlier turns did. */
export class TurnMemory {
  readonly #recorded: Map<string, unknown>;
  readonly #lastKey: string | undefined;
  readonly #occurrences = new Map<string, number>();
  #answers = 0;
  #replaying: boolean;

  constructor(memos: Memo[]) {
    this.#recorded = new Map(memos);
    this.#lastKey = memos.at(-1)?.[0];
    this.#replaying = memos.length > 0;
  }

  /** True while the turn is going over ground that an earlier one covered. */
  get replaying(): boolean {
    return this.#replaying;
  }

  /** The slot of the next call with this name, inside the step with the key `parent`, if any. */
  slot<Kind extends keyof Memos>(kind: Kind, name: string, parent = ''): Slot<Kind> {
    // Artifacts are counted afresh after each answer, so a new one is never taken for an old namesake.
    const stem = `${parent}/${kind === 'artifact' ? `artifact@${this.#answers}` : kind}:${JSON.stringify(name)}`;
    const occurrence = (this.#occurrences.get(stem) ?? 0) + 1;
    this.#occurrences.set(stem, occurrence);

    const key = `${stem}#${occurrence}`;
    const recorded = this.#recorded.get(key) as Memos[Kind] | undefined;
    if (!recorded || key === this.#lastKey) this.#replaying = false;
    if (recorded && kind === 'ask') this.#answers++;
    return { key, recorded, memo: (value) => [key, value] };
  }
}

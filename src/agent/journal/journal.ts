import type { Metadata } from '../../protocol/types.ts';
import type { TurnInput } from '../../runtime/driver.ts';
import type { Memo } from '../../store/task-store.ts';

export interface QuestionMemo {
  questionId: string;
  /** For a request for authorization: its name, and what a turn that no message begins is to know. */
  authorization?: { name: string; input: TurnInput; grant?: { value: unknown } };
}

/** In epoch milliseconds, for a task's timeline. Older memos have none. */
interface Times {
  from?: number;
  to?: number;
}

/** The memos by kind. Stored tasks depend on these shapes and on the format of the keys. */
export interface Memos {
  ask: QuestionMemo;
  step: Times & { attempts?: number } & (
      | { result?: unknown }
      | { error: Metadata & { name: string; message: string } }
    );
  sleep: { until: number };
  woke: object;
  /** Written before the first message goes. `input` is for a run that no request begins. */
  delegate: { since: number; input: TurnInput };
  returned: object;
  /** Only a whole artifact has a `digest`. */
  artifact: Times & { artifactId: string; complete: boolean; digest?: string };
}

export interface Slot<Kind extends keyof Memos> {
  key: string;
  /** What an earlier turn left here. */
  recorded: Memos[Kind] | undefined;
  memo(value: Memos[Kind]): Memo;
}

const LAST_SLOT = /\/(\w+)(?:@\d+)?:("(?:[^"\\]|\\.)*")#\d+$/;

/** The call that a memo's key stands for, if it is a slot's. */
export function slotOf(key: string): { kind: keyof Memos; name: string } | undefined {
  const [, kind, name] = LAST_SLOT.exec(key) ?? [];
  return name ? { kind: kind as keyof Memos, name: JSON.parse(name) } : undefined;
}

/** Matches the calls of a turn, which runs from the top, with what earlier turns did. */
export class TurnMemory {
  readonly #recorded: Map<string, { value: unknown; rank: number }>;
  readonly #questions: number;
  readonly #occurrences = new Map<string, number>();
  readonly #waiting: { rank: number; resume(): void }[] = [];
  #answers = 0;
  #replaying: boolean;

  constructor(memos: Memo[]) {
    this.#recorded = new Map(memos.map(([key, value], rank) => [key, { value, rank }]));
    this.#questions = memos.filter(([key]) => key.startsWith('/ask:')).length;
    this.#replaying = memos.length > 0;
  }

  /** True while the turn is going over ground that an earlier one covered. */
  get replaying(): boolean {
    return this.#replaying;
  }

  /** True until the turn has come to every question that earlier turns asked. */
  get owesAnswers(): boolean {
    return this.#answers < this.#questions;
  }

  /** The slot of the next call with this name, inside the step with the key `parent`, if any. */
  slot<Kind extends keyof Memos>(kind: Kind, name: string, parent = ''): Slot<Kind> {
    const stem = this.#stem(kind, name, parent);
    const occurrence = (this.#occurrences.get(stem) ?? 0) + 1;
    this.#occurrences.set(stem, occurrence);

    const key = `${stem}#${occurrence}`;
    const found = this.#recorded.get(key);
    if (!found || ((kind === 'artifact' || kind === 'sleep') && found.rank === this.#recorded.size - 1))
      this.#replaying = false;
    return { key, recorded: found?.value as Memos[Kind] | undefined, memo: (value) => [key, value] };
  }

  /** Looks at the slot of the first call with this name, without counting as a call. */
  first<Kind extends keyof Memos>(kind: Kind, name: string, parent: string): Omit<Slot<Kind>, 'memo'> {
    const key = `${this.#stem(kind, name, parent)}#1`;
    return { key, recorded: this.#recorded.get(key)?.value as Memos[Kind] | undefined };
  }

  /**
   * Waits until it is this slot's turn to give its result. Results come one a tick, in the order in which they
   * were recorded and before any new one, so that branches which run side by side interleave as they first did.
   */
  async inOrder({ key }: { key: string }): Promise<void> {
    const rank = this.#recorded.get(key)?.rank ?? this.#recorded.size;
    if (rank === this.#recorded.size && this.#waiting.length === 0) return;
    await new Promise<void>((resume) => {
      const before = this.#waiting.findLastIndex((other) => other.rank <= rank);
      this.#waiting.splice(before + 1, 0, { rank, resume });
      setImmediate(() => this.#waiting.shift()?.resume());
    });
    if (key.startsWith('/ask:')) this.#answers++;
    if (rank === this.#recorded.size - 1) this.#replaying = false;
  }

  #stem(kind: keyof Memos, name: string, parent: string): string {
    // Artifacts are counted afresh after each answer, so a new one is never taken for an old namesake.
    return `${parent}/${kind === 'artifact' ? `artifact@${this.#answers}` : kind}:${JSON.stringify(name)}`;
  }
}

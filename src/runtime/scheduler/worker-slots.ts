import { A2AError } from '../../protocol/errors.ts';
import { isWithinShare } from './fair-share.ts';

/** A replica's running turns, shared fairly among callers. */
export class WorkerSlots {
  readonly #limit: number;
  readonly #byOwner = new Map<string, number>();
  #used = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get used(): number {
    return this.#used;
  }

  get free(): number {
    return Math.max(0, this.#limit - this.#used);
  }

  usedBy(owner: string): number {
    return this.#byOwner.get(owner) ?? 0;
  }

  hasRoomFor(owner: string, isAnswer = false): boolean {
    return isWithinShare(this.usedBy(owner), this.free, isAnswer);
  }

  /** Takes a slot or throws. The function that it returns gives the slot back, once. */
  reserve(owner: string): () => void {
    if (this.hasRoomFor(owner)) return this.occupy(owner);
    const who = this.free > 0 ? "The caller has its share of the server's" : 'The server is at its';
    throw new A2AError('RESOURCE_EXHAUSTED', `${who} limit of ${this.#limit} running turns`, {
      retryAfterSeconds: 1,
    });
  }

  /** Takes a slot even past the limit, for work that has already been accepted. */
  occupy(owner: string): () => void {
    let held = true;
    this.#add(owner, 1);
    return () => {
      if (held) this.#add(owner, -1);
      held = false;
    };
  }

  #add(owner: string, change: number): void {
    const count = this.usedBy(owner) + change;
    this.#used += change;
    if (count > 0) this.#byOwner.set(owner, count);
    else this.#byOwner.delete(owner);
  }
}

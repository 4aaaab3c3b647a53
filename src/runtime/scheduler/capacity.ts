import { A2AError } from '../../protocol/errors.ts';

/** A limit on how many of something there are at once. */
export class Capacity {
  readonly #limit: number;
  readonly #what: string;
  #used = 0;

  constructor(limit: number, what: string) {
    this.#limit = limit;
    this.#what = what;
  }

  get used(): number {
    return this.#used;
  }

  get free(): number {
    return Math.max(0, this.#limit - this.#used);
  }

  /** Takes a slot or throws. The function that it returns gives the slot back, once. */
  reserve(): () => void {
    if (this.free > 0) return this.occupy();
    throw new A2AError('RESOURCE_EXHAUSTED', `The server is at its limit of ${this.#limit} ${this.#what}`, {
      retryAfterSeconds: 1,
    });
  }

  /** Takes a slot even past the limit, for work that has already been accepted. */
  occupy(): () => void {
    let held = true;
    this.#used++;
    return () => {
      if (held) this.#used--;
      held = false;
    };
  }
}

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

  /** Takes a slot or throws. The function that it returns gives the slot back, once. */
  reserve(): () => void {
    if (this.#used >= this.#limit) {
      const message = `The server is at its limit of ${this.#limit} ${this.#what}`;
      throw new A2AError('RESOURCE_EXHAUSTED', message, { retryAfterSeconds: 1 });
    }
    let held = true;
    this.#used++;
    return () => {
      if (held) this.#used--;
      held = false;
    };
  }
}

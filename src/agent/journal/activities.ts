import { setImmediate as nextTick } from 'node:timers/promises';

/** A promise that knows whether the agent ever awaited it or gave it a handler. */
class Watched<Result> extends Promise<Result> {
  static override readonly [Symbol.species] = Promise;
  observed = false;

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A, B>(
    ...handlers: [((result: Result) => A | PromiseLike<A>)?, ((error: unknown) => B | PromiseLike<B>)?]
  ) {
    this.observed = true;
    return super.then(...handlers);
  }
}

/** The steps and streams of a turn. None of their failures is an unhandled rejection. */
export class Activities {
  readonly #running = new Set<Promise<unknown>>();
  readonly #failures: { promise: { observed: boolean }; error: unknown }[] = [];

  get busy(): boolean {
    return this.#running.size > 0;
  }

  track<Result>(activity: Promise<Result>): Promise<Result> {
    const { promise, handled } = this.#watch(activity);
    const settled = handled.finally(() => this.#running.delete(settled));
    this.#running.add(settled);
    return promise;
  }

  /** Minds its failure, but does not wait for it: it may stop at a question. */
  watch<Result>(activity: Promise<Result>): Promise<Result> {
    return this.#watch(activity).promise;
  }

  /** Waits for those under way, and for those that follow straight on from them. */
  async idle(): Promise<void> {
    do {
      await Promise.all(this.#running);
      await nextTick();
    } while (this.busy);
  }

  /** Throws the first failure that the agent took no notice of. */
  throwUnobserved(): void {
    const failure = this.#failures.find(({ promise }) => !promise.observed);
    if (failure) throw failure.error;
  }

  #watch<Result>(activity: Promise<Result>) {
    const promise = new Watched<Result>((resolve) => resolve(activity));
    const handled = promise.catch((error) => promise.observed || this.#failures.push({ promise, error }));
    promise.observed = false;
    return { promise, handled };
  }
}

/**
 * JavaScript does not say who waits for a promise, but V8's async stack traces do: they follow a chain of awaits through
 * `Promise.all`, with each branch's index, and stop at a race that is over. A trace also stops at a promise that has two
 * handlers, so it is only a hint. The journal uses it to choose between calls of one name, both when it pairs them with
 * records and when one of them is to get an event or be shown, and to decide when to pause.
 */

/** Who is waiting for a promise. */
export interface Awaiters {
  /** The indexes of the `Promise.all` branches on the way, outermost first. */
  branch: string;
  /** Whether the chain reaches the enclosing `awaitCode`, which therefore cannot return yet. */
  blocking: boolean;
  /** Whether any async function is on the chain. */
  awaited: boolean;
}

const MAX_FRAMES = 200;

/** Runs the agent's code. Its frame is where a trace ends. */
export async function awaitCode<Result>(code: () => Result): Promise<Awaited<Result>> {
  return await code();
}

/** Who is waiting for the code that is running. */
export function traceAwaiters(): Awaiters {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder: { stack?: NodeJS.CallSite[] | string } = {};
  Reflect.set(Error, 'prepareStackTrace', (_error: Error, sites: NodeJS.CallSite[]) => sites);
  Reflect.set(Error, 'stackTraceLimit', MAX_FRAMES);
  Error.captureStackTrace(holder, traceAwaiters);
  const frames = Array.isArray(holder.stack) ? holder.stack : [];
  Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);

  const end = frames.findIndex((frame) => frame.getFunctionName() === awaitCode.name);
  const indexes = (end < 0 ? frames : frames.slice(0, end)).flatMap(
    (frame) => frame.getPromiseIndex?.() ?? [],
  );
  const awaited = frames.some((frame) => frame.isAsync?.() && frame.getFileName());
  return { branch: indexes.reverse().join('.'), blocking: end >= 0, awaited };
}

const ignore = () => {};

/** The promise that a call on the task returns. Its rejection is never an unhandled one. */
export class CallPromise<Value> extends Promise<Value> {
  static override readonly [Symbol.species] = Promise;
  /** How many times the code has awaited it or given it a handler. */
  subscriptions = 0;
  readonly #resolve: (value: Value) => void;
  readonly #reject: (error: unknown) => void;
  #outcome: { value: Value } | { error: unknown } | undefined;
  #wakers: (() => void)[] = [];
  #traces: Awaiters[] = [];

  constructor() {
    let settlers!: [(value: Value) => void, (error: unknown) => void];
    super((...given) => {
      settlers = given;
    });
    [this.#resolve, this.#reject] = settlers;
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A = Value, B = never>(
    onValue?: ((value: Value) => A | PromiseLike<A>) | null,
    onError?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.subscriptions++;
    return this.#outcome ? super.then(onValue, onError) : this.#follow().then(onValue, onError);
  }

  settle(outcome: { value: Value } | { error: unknown }): void {
    if (this.#outcome) return;
    this.#outcome = outcome;
    if ('value' in outcome) this.#resolve(outcome.value);
    else {
      super.then(undefined, ignore);
      this.#reject(outcome.error);
    }
    this.#wake();
  }

  async awaiters(): Promise<Awaiters> {
    this.#traces = [];
    this.#wake();
    await undefined;
    const any = (fact: 'blocking' | 'awaited') => this.#traces.some((trace) => trace[fact]);
    return { branch: this.#traces[0]?.branch ?? '', blocking: any('blocking'), awaited: any('awaited') };
  }

  #wake(): void {
    for (const wake of this.#wakers.splice(0)) wake();
  }

  /** Each subscriber has its own chain, because a trace stops at a promise that has two. */
  async #follow(): Promise<Value> {
    while (!this.#outcome) {
      await new Promise<void>((wake) => this.#wakers.push(wake));
      if (!this.#outcome) this.#traces.push(traceAwaiters());
    }
    if ('error' in this.#outcome) throw this.#outcome.error;
    return this.#outcome.value;
  }
}

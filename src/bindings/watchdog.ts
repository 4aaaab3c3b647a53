import { A2AError } from '../protocol/errors.ts';
import type { TransportOptions } from './transport.ts';

export function idleLimitOf(
  { noIdleTimeout, extraIdleMs = 0 }: TransportOptions,
  idleTimeoutMs: number,
): number | undefined {
  return noIdleTimeout ? undefined : Math.min(idleTimeoutMs + extraIdleMs, 2 ** 31 - 1);
}

/** Aborts one exchange when its caller does, or when the peer is silent for too long. It must be released. */
export class Watchdog {
  readonly #controller = new AbortController();
  readonly #outer: AbortSignal | undefined;
  readonly #idleMs: number | undefined;
  readonly #forward = () => this.#controller.abort(this.#outer?.reason);

  constructor(outer: AbortSignal | undefined, idleMs: number | undefined) {
    outer?.throwIfAborted();
    outer?.addEventListener('abort', this.#forward);
    this.#outer = outer;
    this.#idleMs = idleMs;
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Rejects when the exchange is aborted, and never resolves. */
  aborted(): Promise<never> {
    return new Promise((_resolve, reject) =>
      this.signal.addEventListener('abort', () => reject(this.signal.reason)),
    );
  }

  /** Only time spent waiting for the peer counts, so a slow reader is not taken for a silent peer. */
  async during<Result>(waiting: Promise<Result>): Promise<Result> {
    if (this.#idleMs === undefined) return waiting;
    const giveUp = () =>
      this.#controller.abort(new A2AError('TIMEOUT', `The agent was silent for ${this.#idleMs} ms`));
    const timer = setTimeout(giveUp, this.#idleMs);
    try {
      return await waiting;
    } finally {
      clearTimeout(timer);
    }
  }

  release(): void {
    this.#outer?.removeEventListener('abort', this.#forward);
  }
}

/** The SDK's own timers would go on while a task waits for days. So its `timeout` is applied to each call here. */

export interface Timeouts {
  totalMs?: number;
  stepMs?: number;
  firstChunkMs?: number;
  chunkMs?: number;
  toolMs?: number;
  tools?: Record<string, number | undefined>;
}

const OUTPUT = /-(delta|call)$/;

/** Aborts one model call that takes too long. */
export class CallTimer {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  readonly #chunkMs: number | undefined;
  readonly #whole: NodeJS.Timeout | undefined;
  #silence: NodeJS.Timeout | undefined;

  constructor({ totalMs, stepMs, firstChunkMs, chunkMs }: Timeouts = {}) {
    this.#chunkMs = chunkMs;
    this.#whole = this.#after(stepMs ?? totalMs);
    this.#silence = this.#after(firstChunkMs);
  }

  heard(partType: string): void {
    if (!OUTPUT.test(partType)) return;
    clearTimeout(this.#silence);
    this.#silence = this.#after(this.#chunkMs);
  }

  clear(): void {
    clearTimeout(this.#whole);
    clearTimeout(this.#silence);
  }

  #after(ms: number | undefined): NodeJS.Timeout | undefined {
    const abort = () =>
      this.#controller.abort(new DOMException(`The model took more than ${ms} ms`, 'TimeoutError'));
    return ms === undefined ? undefined : setTimeout(abort, ms);
  }
}

export function toolSignal(name: string, { tools, toolMs }: Timeouts, signal: AbortSignal | undefined) {
  const ms = tools?.[`${name}Ms`] ?? toolMs;
  return ms === undefined ? signal : AbortSignal.any([AbortSignal.timeout(ms), ...(signal ? [signal] : [])]);
}

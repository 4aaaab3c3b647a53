import type { Writable } from 'node:stream';
import { drained } from '../../support/drained.ts';

/** Default Python clients give up after five silent seconds. */
export const HEARTBEAT_MS = 3000;

/** A large event goes in slices, so that a slow reader shows progress and is not taken for a stalled one. */
const SLICE_BYTES = 64 * 1024;

/** Writes server-sent events at the reader's pace, and drops a reader who has stopped. */
export class EventWriter {
  readonly #out: Writable;
  readonly #stalledMs: number;
  readonly #heartbeat: NodeJS.Timeout;
  #midEvent = false;

  constructor(out: Writable, stalledMs: number) {
    this.#out = out;
    this.#stalledMs = stalledMs;
    this.#heartbeat = setInterval(() => {
      if (!this.#midEvent && !out.writableNeedDrain) out.write(': heartbeat\n\n');
    }, HEARTBEAT_MS).unref();
  }

  get open(): boolean {
    return !this.#out.destroyed;
  }

  /** `json` must be on one line, and `fields` are whole lines. Returns a promise only if the reader has to catch up first. */
  write(json: string, fields: string): Promise<void> | undefined {
    const frame = `${fields}data: ${json}\n\n`;
    if (frame.length > SLICE_BYTES) return this.#writeInSlices(Buffer.from(frame));
    return this.#out.write(frame) ? undefined : this.#drained();
  }

  end(): void {
    clearInterval(this.#heartbeat);
    if (!this.open) return;
    const timer = setTimeout(() => this.#out.destroy(), this.#stalledMs).unref();
    this.#out.once('close', () => clearTimeout(timer)).end();
  }

  async #writeInSlices(frame: Buffer): Promise<void> {
    this.#midEvent = true;
    for (let start = 0; start < frame.length && this.open; start += SLICE_BYTES) {
      if (!this.#out.write(frame.subarray(start, start + SLICE_BYTES))) await this.#drained();
    }
    this.#midEvent = false;
  }

  #drained(): Promise<void> | undefined {
    return this.open ? drained(this.#out, this.#stalledMs, () => this.#out.destroy()) : undefined;
  }
}

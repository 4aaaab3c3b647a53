import type { Writable } from 'node:stream';
import { drained } from '../../support/drained.ts';

/** Default Python clients give up after five silent seconds. */
export const HEARTBEAT_MS = 3000;

/** A large event goes in slices, so that a slow reader shows progress and is not taken for a stalled one. */
const SLICE_BYTES = 64 * 1024;

export async function writeInSlices(out: Writable, bytes: Uint8Array, stalledMs: number): Promise<void> {
  for (let start = 0; start < bytes.length && !out.destroyed; start += SLICE_BYTES) {
    const hasRoom = out.write(bytes.subarray(start, start + SLICE_BYTES));
    if (!hasRoom && !out.destroyed) await drained(out, stalledMs, () => out.destroy());
  }
}

/** Stops if the reader leaves. If a piece cannot be read, it drops the connection, so that no part passes for the whole. */
export async function writePieces(
  out: Writable,
  pieces: AsyncIterable<string>,
  stalledMs: number,
): Promise<void> {
  try {
    for await (const piece of pieces) {
      await writeInSlices(out, Buffer.from(piece), stalledMs);
      if (out.destroyed) return;
    }
  } catch (error) {
    out.destroy();
    throw error;
  }
}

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
    if (frame.length > SLICE_BYTES) return this.#writeLarge(Buffer.from(frame));
    if (this.#out.write(frame) || !this.open) return undefined;
    return drained(this.#out, this.#stalledMs, () => this.#out.destroy());
  }

  /** As `write`, for JSON that comes in pieces. */
  async writePieces(json: AsyncIterable<string>, fields: string): Promise<void> {
    this.#midEvent = true;
    this.#out.write(`${fields}data: `);
    await writePieces(this.#out, json, this.#stalledMs);
    if (this.open) this.#out.write('\n\n');
    this.#midEvent = false;
  }

  end(): void {
    clearInterval(this.#heartbeat);
    if (!this.open) return;
    const timer = setTimeout(() => this.#out.destroy(), this.#stalledMs).unref();
    this.#out.once('close', () => clearTimeout(timer)).end();
  }

  async #writeLarge(frame: Buffer): Promise<void> {
    this.#midEvent = true;
    await writeInSlices(this.#out, frame, this.#stalledMs);
    this.#midEvent = false;
  }
}

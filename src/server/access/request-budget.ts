import type { Readable } from 'node:stream';
import { A2AError } from '../../protocol/errors.ts';

/** This much of any request is read without waiting, so small requests never wait. */
export const FREE_BYTES = 64 * 1024;

/** A request waits as if it had come a millisecond later for each this many bytes. Smaller ones go first, and none starves. */
const BYTES_PER_MS = 1000;

/** How often uploads are looked at, while a request waits. */
const CHECK_MS = 100;
/** An upload is slow if it would need more checks than this to finish. */
const SLOW_CHECKS = 10;
/** An upload has stalled after this many checks in a row, each with less than `STALLED_BYTES`. */
const STALLED_CHECKS = 20;
const STALLED_BYTES = 4096;

/** A whole request gives its room back after this long at the latest, since its call may wait for another request. */
const MAX_HOLD_MS = 5000;

interface Upload {
  readonly source: Readable;
  readonly refuse: (error: A2AError) => void;
  /** The most that it can come to. */
  size: number;
  received: number;
  /** `reserved` and `whole` have room for `size`. `slow` reads on without, and `waiting` is paused. */
  state: 'new' | 'waiting' | 'reserved' | 'slow' | 'whole' | 'released';
  /** What it has of the allowance for slow uploads. */
  slowBytes: number;
  rank: number;
  /** `received` at the last check, if it was being read then. */
  checked?: number;
  stalledChecks: number;
  timer?: NodeJS.Timeout;
}

export interface MeteredBody {
  /** Counts bytes that have been read, and pauses the source if there is no room for more. */
  add(bytes: number): void;
  /** Says that the body is whole, or is about to be. */
  end(): void;
  release(): void;
}

/**
 * Bounds the bytes of large requests that are being read, decoded or stored. A request reserves its whole size, so those
 * that are read can always finish. A slow one gives that up when others wait, and counts only for what it has sent,
 * against an allowance of half the budget. When that is used up too, a stalled one is refused.
 */
export class RequestBudget {
  readonly #limit: number;
  readonly #reading = new Set<Upload>();
  readonly #waiting: Upload[] = [];
  #reserved = 0;
  #slowBytes = 0;
  #checks: NodeJS.Timeout | undefined;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** `size` is the most that `source` may give. The body must be released. */
  meter(source: Readable, size: number, refuse: Upload['refuse']): MeteredBody {
    const upload: Upload = {
      source,
      refuse,
      size,
      received: 0,
      state: 'new',
      slowBytes: 0,
      rank: 0,
      stalledChecks: 0,
    };
    return {
      add: (bytes) => this.#add(upload, bytes),
      end: () => this.#end(upload),
      release: () => this.#release(upload),
    };
  }

  #add(upload: Upload, bytes: number): void {
    upload.received += bytes;
    if (upload.received >= upload.size) return;
    if (
      upload.state === 'new'
        ? upload.received > FREE_BYTES
        : upload.state === 'slow' && !this.#countAsSlow(upload)
    )
      this.#wait(upload);
  }

  #end(upload: Upload): void {
    if (upload.state === 'released' || upload.received <= FREE_BYTES) return;
    this.#leave(upload);
    upload.state = 'whole';
    upload.size = upload.received;
    this.#reserved += upload.size;
    upload.timer = setTimeout(() => this.#release(upload), MAX_HOLD_MS).unref();
    this.#admit();
  }

  #release(upload: Upload): void {
    clearTimeout(upload.timer);
    this.#leave(upload);
    upload.state = 'released';
    this.#admit();
  }

  /** Takes back all that an upload holds in its present state. */
  #leave(upload: Upload): void {
    if (upload.state === 'reserved' || upload.state === 'whole') this.#reserved -= upload.size;
    if (upload.state === 'waiting') this.#waiting.splice(this.#waiting.indexOf(upload), 1);
    this.#reading.delete(upload);
    this.#slowBytes -= upload.slowBytes;
    upload.slowBytes = 0;
  }

  /** Returns false if the allowance has no room for what the upload has sent. */
  #countAsSlow(upload: Upload): boolean {
    const more = upload.received - FREE_BYTES - upload.slowBytes;
    if (this.#slowBytes + more > this.#limit / 2) return false;
    this.#slowBytes += more;
    upload.slowBytes += more;
    return true;
  }

  #wait(upload: Upload): void {
    upload.source.pause();
    upload.state = 'waiting';
    upload.rank = performance.now() + upload.size / BYTES_PER_MS;
    this.#reading.delete(upload);
    this.#waiting.splice(this.#waiting.findLastIndex(({ rank }) => rank <= upload.rank) + 1, 0, upload);
    this.#admit();
  }

  /** A request that is larger than the whole budget is read alone. */
  #admit(): void {
    for (let next = this.#waiting[0]; next; next = this.#waiting[0]) {
      if (this.#reserved > 0 && this.#reserved + next.size > this.#limit) {
        this.#checks ??= setInterval(() => this.#check(), CHECK_MS).unref();
        return;
      }
      this.#leave(next);
      next.state = 'reserved';
      next.checked = undefined;
      this.#reserved += next.size;
      this.#reading.add(next);
      next.source.resume();
    }
    clearInterval(this.#checks);
    this.#checks = undefined;
  }

  /** It counts checks and not time, so that a busy server does not take its own delay for an uploader's. */
  #check(): void {
    let isBlocked = false;
    let stalled: Upload | undefined;
    for (const upload of this.#reading) {
      const { checked, received, size } = upload;
      upload.checked = received;
      if (checked === undefined) continue;
      upload.stalledChecks = received - checked < STALLED_BYTES ? upload.stalledChecks + 1 : 0;
      if (upload.stalledChecks >= STALLED_CHECKS && received > (stalled?.received ?? 0)) stalled = upload;
      if (upload.state !== 'reserved' || (received - checked) * SLOW_CHECKS >= size - received) continue;
      if (this.#countAsSlow(upload)) {
        upload.state = 'slow';
        this.#reserved -= size;
      } else isBlocked = true;
    }
    if (isBlocked && stalled) {
      const message = 'The request stalled while others were waiting to be read';
      this.#release(stalled);
      stalled.refuse(new A2AError('RESOURCE_EXHAUSTED', message, { retryAfterSeconds: 1 }));
    }
    this.#admit();
  }
}

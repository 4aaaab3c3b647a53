import type { Writable } from 'node:stream';

/** Waits until a stream can take more or has closed. Calls `drop` if its reader takes nothing for `stalledMs`. */
export function drained(out: Writable, stalledMs: number, drop: () => void): Promise<void> {
  return new Promise((resolve) => {
    const done = () => {
      clearTimeout(timer);
      out.off('drain', done).off('close', done);
      resolve();
    };
    const timer = setTimeout(() => {
      drop();
      done();
    }, stalledMs);
    out.on('drain', done).on('close', done);
  });
}

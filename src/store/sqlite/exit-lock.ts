const [FREE, IN_USE, CLOSED] = [0, 1, 2];

/** The thread may have died while it held the lock. */
const MAX_WAIT_MS = 5000;

/** Delays the process's exit while the writer thread is inside SQLite, because Node 20's driver would abort the process. */
export class ExitLock {
  /** Shared by the two threads. */
  readonly state: Int32Array;

  constructor(state: Int32Array = new Int32Array(new SharedArrayBuffer(4))) {
    this.state = state;
  }

  /** The writer thread does all its work through this. After `close`, the work is skipped. */
  run(work: () => void): void {
    if (Atomics.compareExchange(this.state, 0, FREE, IN_USE) !== FREE) return;
    try {
      work();
    } finally {
      Atomics.store(this.state, 0, FREE);
      Atomics.notify(this.state, 0);
    }
  }

  /** Blocks until the work in progress has finished. */
  close(): void {
    while (Atomics.compareExchange(this.state, 0, FREE, CLOSED) === IN_USE)
      if (Atomics.wait(this.state, 0, IN_USE, MAX_WAIT_MS) === 'timed-out') return;
  }
}

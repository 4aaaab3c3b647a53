const [FREE, IN_USE, SHUT] = [0, 1, 2];

/** In case the thread has died inside. */
const LONGEST_WAIT_MS = 5000;

/** Keeps an exit from stopping a thread inside SQLite, at which the driver for Node 20 aborts the process. */
export class ExitGate {
  /** Shared by the two threads. */
  readonly state: Int32Array;

  constructor(state: Int32Array = new Int32Array(new SharedArrayBuffer(4))) {
    this.state = state;
  }

  /** For the thread. Does nothing once the gate is shut. */
  pass(work: () => void): void {
    if (Atomics.compareExchange(this.state, 0, FREE, IN_USE) !== FREE) return;
    try {
      work();
    } finally {
      Atomics.store(this.state, 0, FREE);
      Atomics.notify(this.state, 0);
    }
  }

  /** Blocks until the work under way is done. */
  shut(): void {
    while (Atomics.compareExchange(this.state, 0, FREE, SHUT) === IN_USE)
      if (Atomics.wait(this.state, 0, IN_USE, LONGEST_WAIT_MS) === 'timed-out') return;
  }
}

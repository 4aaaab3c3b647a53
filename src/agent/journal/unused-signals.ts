import type { Call } from './call.ts';
import type { CallRecord } from './format.ts';

/**
 * A wait that seems to have lost a race still gets its signal, since the code may be waiting in a way that a trace cannot
 * show. The signal stays free for another wait until there is any sign that the code has seen it.
 */
export class UnusedSignals {
  readonly #save: (record: CallRecord) => void;
  /** Each such wait, with its promise's `subscriptions` when it got the signal. */
  readonly #waits = new Map<Call, number>();
  #justDelivered: Call | undefined;

  constructor(save: (record: CallRecord) => void) {
    this.#save = save;
  }

  delivered(call: Call): void {
    this.#justDelivered = call;
    if (call.entry.unused) this.#waits.set(call, call.promise.subscriptions);
  }

  /** `calls` are those that the code has made since the last look, with their traces. */
  look(calls: Call[]): void {
    const justDelivered = this.#justDelivered;
    this.#justDelivered = undefined;
    for (const [wait, subscriptions] of this.#waits) {
      if (!wait.entry.unused) this.#waits.delete(wait);
      const wasAwaitedAgain = wait.promise.subscriptions > subscriptions;
      const wasActedOn = calls.some(
        (call) => wait === justDelivered || !call.isImmediate || lostAtOnce(call),
      );
      if (!wait.entry.unused || !(wasAwaitedAgain || wasActedOn)) continue;
      wait.entry.unused = undefined;
      this.#save(wait.record);
    }
  }
}

/** Only a promise that has settled already can win a race so soon. */
const lostAtOnce = ({ promise, awaited }: Call) => promise.subscriptions > 0 && !awaited;

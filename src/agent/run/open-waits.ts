import { askedAgain } from '../../protocol/questions.ts';
import type { JsonSchema } from '../../protocol/schemas-extension.ts';
import type { Message, Part } from '../../protocol/types.ts';
import type { Signal } from '../../store/task-store.ts';
import type { Call } from '../journal/call.ts';
import { describeCall, type Outcome } from '../journal/format.ts';
import type { Journal } from '../journal/journal.ts';
import type { Signals } from './signals.ts';

export interface Wait {
  /** It takes the oldest signal of this name. A question also takes the one whose key is its id. */
  signalName?: string;
  timeoutMs?: number;
  question?: { parts: Part[]; outOfBand?: boolean; jsonSchema?: JsonSchema };
  /** Gives the outcome for an answer, or the reason to ask again. */
  check?(answer: Message): Promise<Outcome | string>;
}

/** Closes a question that nobody answered. It has the question's id as its key, so either it or an answer is stored, never both. */
export const CLOSED = 'closed';

/** What the waits need from the turn. */
interface WaitServices {
  journal: Journal;
  signals: Signals;
  /** When the signals were last read, in epoch milliseconds. */
  readonly signalsReadAt: number;
  readSignals(): Promise<void>;
  closeQuestion(questionId: string): Promise<void>;
  output: { save(record: Call['record']): void };
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

function timedOut({ record, spec }: Call): Outcome {
  return spec.kind === 'sleep'
    ? {}
    : { error: { name: 'TimeoutError', message: `${describeCall(record)} timed out` } };
}

/** The waits that a run has open, oldest first, and the choice of which one ends next. */
export class OpenWaits {
  readonly #run: WaitServices;
  readonly #waits = new Map<Call, Wait>();
  #timer: NodeJS.Timeout | undefined;

  constructor(run: WaitServices) {
    this.#run = run;
  }

  /** The deadline is fixed when the call is first made. */
  open(call: Call, wait: Wait): undefined {
    const { entry } = call;
    const until =
      wait.timeoutMs === undefined ? undefined : (entry.until ?? (entry.from ?? Date.now()) + wait.timeoutMs);
    const changed = entry.until !== until;
    entry.until = until;
    if (changed || call.isNew) this.#run.output.save(call.record);
    this.#waits.set(call, wait);
    return undefined;
  }

  entries(): [Call, Wait][] {
    for (const call of this.#waits.keys()) if (call.state !== 'started') this.#waits.delete(call);
    return [...this.#waits];
  }

  get nextDeadline(): number | undefined {
    const first = this.entries().reduce(
      (soonest, [{ entry }]) => Math.min(soonest, entry.until ?? soonest),
      Infinity,
    );
    return first === Infinity ? undefined : first;
  }

  clearTimer(): void {
    clearTimeout(this.#timer);
  }

  /** Settles the wait whose signal or deadline came first. One at a time, since the code may then open or drop others. */
  async resolveNext(): Promise<void> {
    const { journal, signals } = this.#run;
    this.clearTimer();
    for (let next = this.#earliest(); next && !journal.stopped; next = this.#earliest()) {
      const { signal, at } = next;
      const wasFree = signal && signals.isFree(signal);
      const call = signal ? await this.#takerOf(signal, next.call) : next.call;
      const { entry } = call;
      if (signal) {
        const checked = signal.message && (await this.#waits.get(call)?.check?.(signal.message));
        // `task.inbox` may have taken it meanwhile.
        if (wasFree && !signals.isFree(signal)) continue;
        if (typeof checked === 'string') {
          this.#askAgain(call, checked);
          continue;
        }
        signals.take(entry, [signal]);
        if (call.abandoned && entry.questionId === undefined) entry.unused = true;
        return journal.settle(call, signal.name === CLOSED ? timedOut(call) : (checked ?? {}));
      }
      if (at > Date.now()) {
        this.#timer = setTimeout(() => journal.wake(), Math.min(at - Date.now(), LONGEST_TIMER_MS)).unref();
        return;
      }
      // A signal that was stored before the deadline wins, even if this process has not heard of it yet.
      if (this.#run.signalsReadAt < at) await this.#run.readSignals();
      else if (entry.questionId !== undefined) await this.#run.closeQuestion(entry.questionId);
      else return journal.settle(call, timedOut(call));
    }
  }

  /**
   * Of the waits that could take an event or a message, the oldest that the code is known to wait for. Otherwise the
   * latest, since a loop that races leaves its earlier waits open.
   */
  async #takerOf(signal: Signal, oldest: Call): Promise<Call> {
    if (oldest.entry.questionId !== undefined) return oldest;
    const rivals = this.entries().flatMap(([call, { signalName }]) =>
      signalName === signal.name && signal.at <= (call.entry.until ?? Infinity) ? call : [],
    );
    for (const call of rivals) {
      await call.refresh();
      if (call.blocking && !call.abandoned) return call;
    }
    const rank = (call: Call) => (call.abandoned ? 0 : call.promise.subscriptions === 0 ? 1 : 2);
    return rivals.sort((a, b) => rank(b) - rank(a) || b.outcomesBefore - a.outcomesBefore)[0] ?? oldest;
  }

  #askAgain({ entry, record }: Call, reason: string): void {
    entry.refused = { times: (entry.refused?.times ?? 0) + 1, reason };
    entry.questionId = askedAgain(entry.questionId as string, entry.refused.times);
    this.#run.output.save(record);
  }

  #earliest(): { call: Call; at: number; signal?: Signal } | undefined {
    const { signals } = this.#run;
    let earliest: { call: Call; at: number; signal?: Signal } | undefined;
    for (const [call, { signalName }] of this.entries()) {
      const { until = Infinity, questionId } = call.entry;
      const named = signalName === undefined ? undefined : signals.firstUntaken(signalName);
      const signal = signals.withKey(questionId) ?? (named && named.at <= until ? named : undefined);
      const at = Math.min(signal?.at ?? Infinity, until);
      if (at < (earliest?.at ?? Infinity)) earliest = { call, at, signal };
    }
    return earliest;
  }
}

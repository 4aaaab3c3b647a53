import type { Call } from '../journal/call.ts';
import type { AgentRun } from './agent-run.ts';

/** How long a turn stays when its code may be busy outside the journal, or when another agent may soon answer. */
const LINGER_MS = 1000;

/** Decides when a run that has no work under way is waiting, so that its turn may end. */
export class PauseTimer {
  readonly #run: AgentRun;
  #timer: NodeJS.Timeout | undefined;
  /** What the journal had done when the lingering began. */
  #since: { activity: number; at: number } | undefined;

  constructor(run: AgentRun) {
    this.#run = run;
  }

  /** If it is not yet, the journal is woken when it will be. */
  async isDue(): Promise<boolean> {
    const { journal, question, backgroundJobs, waits } = this.#run;
    clearTimeout(this.#timer);
    const calls = waits.entries().map(([call]) => call);
    if (calls.length === 0) return false;

    let isBlocked = false;
    for (const call of calls) {
      // Beyond one call that blocks the code, only questions and inner calls need to be up to date.
      if (call.lost || (isBlocked && !call.context.parent && call.entry.questionId === undefined)) continue;
      await call.refresh();
      isBlocked ||= call.blocking && !call.abandoned;
    }
    // A trace cannot see through every library, but code that has just begun to await a call is likely to wait for it.
    const isAwaited = (call: Call) =>
      call.spec.waits && call.state === 'started' && call.promise.subscriptions > 0;
    const isWaiting = (isBlocked || journal.recentCalls.some(isAwaited)) && !journal.mayBeWorking;
    if (isWaiting && (backgroundJobs.size === 0 || question.open().length > 0)) return true;

    if (this.#since?.activity !== journal.activity)
      this.#since = { activity: journal.activity, at: performance.now() };
    const leftMs = this.#since.at + LINGER_MS - performance.now();
    if (leftMs > 0) this.#timer = setTimeout(() => journal.wake(), leftMs + 1).unref();
    return leftMs <= 0;
  }
}

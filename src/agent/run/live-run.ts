import { randomUUID } from 'node:crypto';
import type { LRUCache } from 'lru-cache';
import { artifactEvent, failureEvent, statusEvent } from '../../protocol/events.ts';
import { isInterrupted } from '../../protocol/task-state.ts';
import type { Turn } from '../../runtime/driver.ts';
import { backoffMs } from '../../support/duration.ts';
import { budgetRefusalIn } from '../calls/usage.ts';
import { causesOf } from '../journal/failures.ts';
import { type CallRecord, FAILED_CALLS_KEY } from '../journal/format.ts';
import { AgentCode } from '../task-handle.ts';
import { AgentRun, type AgentServices, type Ending, type RunOwner } from './agent-run.ts';
import { changedList } from './listed-questions.ts';
import { PauseTimer } from './pause-timer.ts';
import type { StoredTask } from './stored-task.ts';
import type { WarmRuns } from './warm-runs.ts';
import { withStoreOf } from './with-store.ts';

export interface LiveServices extends AgentServices {
  leaseMs: number;
  /** Whether the log lists every open question, as A2A 1.1 shows them, and not just the oldest. */
  listsQuestions: boolean;
  warmRuns: WarmRuns<LiveRun>;
  countDivergence(action: 'hold' | 'warn'): void;
  /** The tasks that this process has put on hold, and whether a replay alone found the divergence. */
  held: LRUCache<string, { divergence: string; inReplay: boolean }>;
}

const LONGEST_POLL_MS = 5 * 60_000;
const TASK_ENDED = new Error('The task has already ended');

/** Takes a run through its turns: it pauses the task when the code waits, and finishes it when the code ends. */
export class LiveRun implements RunOwner {
  readonly #services: LiveServices;
  readonly #run: AgentRun;
  readonly #code: AgentCode;
  readonly #pauseTimer: PauseTimer;
  #turn: Turn;
  #hasDiverged = false;
  #askedForTurn = false;
  #pausing: Promise<void> | undefined;
  #finishing: Promise<void> | undefined;
  /** Wakes the code that is waiting in `task.fail` or `task.reject`. */
  #onFinished: (() => void)[] = [];

  constructor(services: LiveServices, turn: Turn, stored: StoredTask) {
    this.#services = services;
    this.#turn = turn;
    this.#run = new AgentRun(services, turn, stored, this);
    this.#code = new AgentCode(this.#run);
    this.#pauseTimer = new PauseTimer(this.#run);
    this.#run.question.isStatus = this.#run.question.id !== undefined && isInterrupted(turn.state);
    this.#listen(turn);
  }

  get hasTurn(): boolean {
    return !this.#turn.over;
  }

  get strict(): boolean {
    return this.#run.versioning.policy === 'hold';
  }

  get replayOnly(): boolean {
    return this.#turn.onHold;
  }

  async start(): Promise<void> {
    const missing = this.#code.missingCode;
    const held = this.#services.held.get(this.#run.id);
    // Finding that divergence again would run a step or a generator, and this process still has the same code.
    if (this.replayOnly && held?.inReplay === false) return this.#hold(held.divergence);
    if (this.replayOnly && !(this.strict && (missing || this.#run.journal.replaying))) return this.#endHold();
    if (missing) this.diverged(missing, []);
    if (!this.#run.journal.replaying) this.#run.output.open(this.#turn);
    return this.#code.run();
  }

  /** Goes on in the turn that follows this run's pause. Resolves to false if that turn has to run the code from the top. */
  async continueIn(turn: Turn): Promise<boolean> {
    await this.#pausing;
    const run = this.#run;
    if (run.journal.stopped || (turn.input.answerAfter !== undefined && !this.#isWorthKeeping)) {
      this.discard();
      return false;
    }
    this.#listen(turn);
    await run.readSignals(turn);
    this.#turn = turn;
    this.#askedForTurn = false;
    this.#code.setInput(turn.input);
    this.replayed();
    run.journal.wake();
    return true;
  }

  /** Lets go of a paused run. Its code never hears of it. */
  discard(): void {
    this.#run.stop();
  }

  replayed(): void {
    const { output, ending } = this.#run;
    if (this.replayOnly) return void this.#endHold();
    output.open(this.#turn);
    if (ending && !('result' in ending)) this.#finish(ending);
  }

  async ended(): Promise<void> {
    const { journal, output, ending } = this.#run;
    if (journal.stopped || !ending) {
      if (ending && 'error' in ending && !this.#finishing)
        this.#run.log.debug(
          { err: ending.error, taskId: this.#run.id },
          'the agent threw after its turn was over',
        );
      return this.#finishing;
    }
    // A result waits for the steps and streams that are under way.
    if (output.isLive && (journal.isQuiet || !('result' in ending))) return this.#finish(ending);
    journal.wake();
    return new Promise((resolve) => this.#onFinished.push(resolve));
  }

  withStore<Result>(call: () => Promise<Result>): Promise<Result> {
    return withStoreOf(this.#turn, call).catch((error) => {
      this.#run.abort(this.#turn.refusal);
      throw error;
    });
  }

  needsTurn(): void {
    if (this.#askedForTurn) return;
    this.#askedForTurn = true;
    const turn = this.#turn;
    const { warmRuns, log } = this.#services;
    warmRuns.keep(turn, this);
    turn.wake().then(
      // If the next turn has just begun, it has taken this run already.
      (woke) => woke || warmRuns.take(turn.id, turn.fence)?.discard(),
      (err) => log.warn({ err, taskId: turn.id }, 'could not wake a task whose code went on after its turn'),
    );
  }

  async resolveWait(): Promise<void> {
    const run = this.#run;
    const { journal, question } = run;
    if (run.ending)
      for (const call of journal.open) if (call.spec.waits && !call.context.parent) journal.drop(call);
    if (question.id !== undefined && question.isOrphan) await run.closeQuestion(question.id);
    else if (question.isStatus && (await question.call?.hasJustLost()) && question.isStatus) {
      question.isStatus = false;
      run.output.emit(question.working());
    }
    await run.waits.resolveNext();
  }

  async idle(): Promise<void> {
    const { journal, ending } = this.#run;
    if (journal.working) return;
    if (ending) {
      await Promise.all([...journal.open].map((call) => call.refresh()));
      return journal.isIdle && !journal.mayBeWorking ? this.#finish(ending) : undefined;
    }
    if (!(await this.#pauseTimer.isDue()) || !this.#run.output.isLive || !journal.isIdle) return;
    this.#pausing = this.#pause();
    await this.#pausing;
  }

  diverged(divergence: string, skipped: readonly CallRecord[]): void {
    if (this.strict) return void this.#hold(divergence);
    if (!this.#hasDiverged) this.warn(divergence);
    this.#hasDiverged = true;
    if (skipped.some(({ kind }) => kind === 'ask')) this.#code.artifacts.sendMismatched();
  }

  warn(divergence: string): void {
    this.#services.countDivergence('warn');
    this.#run.log.warn(
      this.#describe(divergence),
      "the agent's code does not fit a task's journal, and the task goes on",
    );
  }

  ambiguous(name: string): void {
    this.#run.log.warn(
      { taskId: this.#run.id, agent: this.#services.agent.id, name },
      "parallel calls share a name and cannot be told apart, so a later turn may swap their results. Put each item's id in the name",
    );
  }

  failed(error: unknown): void {
    this.#finish({ error });
  }

  /** A short journal is cheap to replay, and replaying it shows at once whether the code is deterministic. */
  get #isWorthKeeping(): boolean {
    return !this.#hasDiverged && this.#run.journal.waitsEnded >= this.#services.warmRuns.afterWaits;
  }

  #listen(turn: Turn): void {
    const run = this.#run;
    // V8 makes a function that is written straight into a property in its old generation, where it would keep the whole run.
    const onAbort = () => {
      run.abort(turn.refusal);
      this.#wakeEnders();
    };
    const onSignal = (last = Number.POSITIVE_INFINITY) => {
      if (last > run.signals.seen) void run.readSignals(turn).then(() => this.hasTurn && run.journal.wake());
    };
    turn.onAbort = onAbort;
    turn.onSignal = onSignal;
  }

  async #pause(): Promise<void> {
    const [run, turn] = [this.#run, this.#turn];
    const { question, waits, output, backgroundJobs } = run;
    const { warmRuns, leaseMs, listsQuestions } = this.#services;
    const open = question.open().slice(0, listsQuestions ? undefined : 1);
    const [next] = open;
    const calls = open.map(([call]) => call);
    const list = listsQuestions ? changedList(run, calls) : undefined;
    const { status, added } = question.statusFor(open, list !== undefined);
    for (const { entry, spec, record } of status ? calls : []) {
      Object.assign(entry, { shown: true, digest: spec.digest });
      output.save(record);
    }
    output.remember();
    waits.clearTimer();

    const polls = [...backgroundJobs.values()].map((since) => backoffMs(since, leaseMs, LONGEST_POLL_MS));
    const pollMs = polls.length > 0 ? Math.min(...polls) : undefined;
    const delays = [pollMs, waits.nextDeadline && Math.max(0, waits.nextDeadline - Date.now())].filter(
      (ms) => ms !== undefined,
    );
    if (pollMs !== undefined || this.#isWorthKeeping) warmRuns.keep(turn, this, pollMs);
    const paused = await turn.pause({
      status,
      memos: list && [list],
      delayMs: delays.length > 0 ? Math.min(...delays) : undefined,
      input: { ...turn.input, answerAfter: undefined },
      question: next?.[0].entry.questionId ?? null,
      seenSignals: run.signals.seen,
    });
    if (paused) {
      if (added) run.history.push(added);
      if (list) run.memos.set(...list);
      return question.set(next?.[0].record);
    }
    warmRuns.take(turn.id, turn.fence);
    output.open(turn);
    await run.readSignals();
    run.journal.wake();
  }

  /** The task stays WORKING. It is tried again now and then, and whenever a server starts. */
  async #hold(divergence: string): Promise<void> {
    const [run, turn] = [this.#run, this.#turn];
    const { heldSince } = run.versioning.stored;
    const since = heldSince ?? Date.now();
    const { held, leaseMs } = this.#services;
    const isNews = !held.has(run.id);
    if (isNews || run.output.isLive) held.set(run.id, { divergence, inReplay: !run.output.isLive });
    run.stop();
    if (isNews) this.#services.countDivergence('hold');
    run.log[isNews ? 'error' : 'debug'](
      this.#describe(divergence),
      "the agent's code does not fit a task's journal, so the task is on hold",
    );
    turn.writer.remember(run.versioning.held(since, divergence, run.followsCut));
    await turn.pause({
      status: run.question.isStatus ? run.question.working() : undefined,
      // Without jitter, the turn would come due just before this replica's own poll each time.
      delayMs: backoffMs(since, leaseMs, LONGEST_POLL_MS) + Math.ceil((Math.random() * leaseMs) / 2),
      onHold: true,
    });
  }

  /** The task goes on in an ordinary turn. */
  async #endHold(): Promise<void> {
    this.#run.stop();
    await this.#turn.pause({ delayMs: 0 });
  }

  #describe(divergence: string) {
    const { id, version } = this.#services.agent;
    return {
      taskId: this.#run.id,
      agent: id,
      divergence,
      version,
      lastVersion: this.#run.versioning.stored.version,
    };
  }

  #finish(ending: Ending): Promise<void> {
    this.#finishing ??= this.#commitEnding(ending).then(() => this.#wakeEnders());
    return this.#finishing;
  }

  #commitEnding(ending: Ending): Promise<void> {
    const [run, turn] = [this.#run, this.#turn];
    const failure =
      'result' in ending ? run.journal.unobservedFailure : 'error' in ending ? ending : undefined;
    const hasFailed =
      'status' in ending ? ending.status.statusUpdate?.status.state === 'TASK_STATE_FAILED' : failure;
    if (hasFailed)
      turn.writer.remember([
        FAILED_CALLS_KEY,
        causesOf(run.journal.failures, run.journal.lastDelivered, failure),
      ]);
    if (run.delegations.size > 0) run.output.needCleanup(true);
    if (!failure && 'result' in ending && ending.result) {
      const artifact = { artifactId: randomUUID(), name: 'result', parts: [ending.result] };
      run.output.emit(artifactEvent(run, { artifact, lastChunk: true }));
    }
    run.stop(TASK_ENDED);
    const refusal = budgetRefusalIn(failure?.error);
    if (refusal) return turn.end(failureEvent(run, `${refusal}.`));
    if (failure) return turn.crash(failure.error);
    return turn.end('status' in ending ? ending.status : statusEvent(run, 'TASK_STATE_COMPLETED'));
  }

  #wakeEnders(): void {
    for (const wake of this.#onFinished.splice(0)) wake();
  }
}

import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { setImmediate as nextTick } from 'node:timers/promises';
import { sharedTick } from '../../support/shared-tick.ts';
import { Call, type CallContext, type CallSpec } from './call.ts';
import { awaitCode, traceAwaiters } from './call-promise.ts';
import { rebuildError, recordError } from './errors.ts';
import { type CallRecord, describeCall, type Kind, type Outcome, stemOf, UNKNOWN_BRANCH } from './format.ts';
import { isLeftOver, LegacyRules } from './legacy-rules.ts';
import type { JournalOutput, JournalOwner } from './owner.ts';
import type { StoredJournal } from './read.ts';
import { Replay } from './replay.ts';
import { CallScope } from './scope.ts';
import { patienceMs, StallTimer } from './stall.ts';
import { UnusedSignals } from './unused-signals.ts';

const running = new AsyncLocalStorage<CallContext & { journal: Journal }>();

/**
 * Records each call on the task handle, or replays it. Four rules make every turn see the same:
 *
 * 1. A call is identified by its enclosing call, kind, name and occurrence, and is paired with a record of its own branch.
 * 2. An outcome is committed before the code gets it.
 * 3. Outcomes are delivered one a tick, in the order in which they were recorded.
 * 4. No new work starts until the code around it has made every recorded call again.
 */
export class Journal {
  /** The calls that the code has made and that have no outcome yet, oldest first. */
  readonly open = new Set<Call>();
  /** Whether the code has gone past what earlier turns did. */
  isPastRecord: boolean;
  /** Whether it has had an outcome that no earlier turn had. */
  hasNewOutcome = false;
  /** How many waits have ended. */
  waitsEnded = 0;
  /** The calls that were made since the last outcome was delivered. */
  recentCalls: Call[] = [];
  /** Set once the journal has stopped. Calls reject with `refusal`, or never settle if there is none. */
  stopped: { refusal?: Error } | undefined;
  /** Whether `run` has returned or thrown. */
  codeHasEnded = false;
  /** Goes up with each call and each outcome. */
  activity = 0;
  readonly #output: JournalOutput;
  readonly #owner: JournalOwner;
  readonly #top: CallContext;
  readonly #recordedOrders: number;
  #replay: Replay | undefined;
  #nextOrder: number;
  readonly #legacy: LegacyRules;
  #pairsByBranch = true;

  // A call passes through these queues in this order.
  #untraced: Call[] = [];
  #unpaired: Call[] = [];
  #unstarted: Call[] = [];
  #unrecorded: Call[] = [];
  readonly #undelivered: Call[] = [];

  /** The calls whose error the code has been given. */
  readonly failures: Call[] = [];
  lastDelivered: Call | undefined;
  readonly #unusedSignals = new UnusedSignals((record) => this.#output.save(record));
  #outcomes = 0;
  readonly #startedAt = performance.now();
  /** True while the code runs straight on from its start or from an outcome, and so at the same point in every turn. */
  isImmediate = false;
  #pumping = false;
  #pumpAgain = false;
  readonly #stall = new StallTimer(() => this.wake());

  constructor(
    { roots, all }: StoredJournal,
    output: JournalOutput,
    owner: JournalOwner,
    legacyOrders?: number,
  ) {
    this.#output = output;
    this.#owner = owner;
    this.#top = { scope: new CallScope(roots) };
    this.#replay = all.length > 0 ? new Replay(roots) : undefined;
    this.isPastRecord = all.length === 0;
    this.#legacy = new LegacyRules(legacyOrders);
    this.#nextOrder = all.reduce(
      (next, { entry }) => Math.max(next, (entry.order ?? -1) + 1),
      legacyOrders ?? 0,
    );
    this.#recordedOrders = this.#nextOrder;
    this.#markImmediate();
    if (this.#replay) this.wake();
  }

  get replaying(): boolean {
    return this.#replay !== undefined;
  }

  /** Whether there is a recorded call that the code has yet to make or to get the outcome of. */
  get expectsMore(): boolean {
    return this.#replay?.next !== undefined;
  }

  get followsLegacyRules(): boolean {
    return this.#legacy.apply;
  }

  /** The first failure that the code neither awaited nor caught. */
  get unobservedFailure(): { error: unknown } | undefined {
    return this.failures.find((call) => call.promise.subscriptions === 0);
  }

  /** Whether no call is open and the journal has nothing to look at. */
  get isQuiet(): boolean {
    return !this.#pumping && this.open.size === 0;
  }

  /** Whether only waits are open, and nothing has happened since the journal last looked. */
  get isIdle(): boolean {
    return !this.#pumpAgain && !this.working;
  }

  get working(): boolean {
    if (this.#untraced.length + this.#unpaired.length + this.#unstarted.length + this.#unrecorded.length > 0)
      return true;
    for (const call of this.open) if (call.working) return true;
    return false;
  }

  get mayBeWorking(): boolean {
    return [...this.open].some((call) => call.mayBeWorking);
  }

  /** Where the calling code is running. */
  get context(): CallContext {
    const context = running.getStore();
    return context?.journal === this ? context : this.#top;
  }

  stemOf(scope: CallScope, kind: Kind, name: string): string {
    return stemOf(scope.key, kind, name, this.#legacy.suffixOf(kind));
  }

  /** Gives the call's recorded outcome, or does its work and records that. */
  perform<Value>(spec: CallSpec<Value>, context = this.context): Promise<Value> {
    const call = new Call(spec, context, this.stemOf(context.scope, spec.kind, spec.name));
    if (this.stopped) void nextTick().then(() => this.#refuse(call));
    else if (!context.scope.closed && !(spec.waits && context.parent?.state === 'closed')) {
      this.activity++;
      context.scope.hasCalls = true;
      context.scope.calls?.push(call);
      call.isImmediate = this.isImmediate;
      call.outcomesBefore = this.#outcomes;
      if (!this.isImmediate && !context.parent) call.lagMs = Math.ceil(performance.now() - this.#startedAt);
      if (!this.isImmediate) call.branch = traceAwaiters().branch;
      call.mustBeStoredFirst = spec.composite === true || (call.branch !== '' && !spec.waits);
      this.open.add(call);
      context.parent?.children.add(call);
      this.recentCalls.push(call);
      this.#untraced.push(call);
      this.wake();
      if (this.#mayStartAtOnce(call)) this.#pair(call, undefined);
      else call.resume = AsyncResource.bind((start: () => void) => start());
    }
    return call.promise as Promise<Value>;
  }

  /** Runs `code` so that the calls it makes belong to `call`. Each time, they are paired afresh with those recorded. */
  within<Result>(call: Call, code: () => Result, options?: Partial<CallContext>): Promise<Awaited<Result>> {
    const { scope = new CallScope(call.record.children, call.record), onDelivered } = options ?? {};
    const inStep = call.context.inStep || call.spec.kind === 'step';
    // A replay covers what is inside a composite call. Any other call runs after it, and is checked as it goes.
    if (!call.spec.composite && !call.isNew && scope.record === call.record && !call.hasRun)
      scope.expectRecorded();
    call.hasRun = true;
    return running.run({ journal: this, scope, parent: call, inStep, onDelivered }, () => awaitCode(code));
  }

  /** Call this where the code of an enclosing call has ended. It has diverged if it has left out a question. */
  checkQuestionsAsked(): void {
    this.#skip(this.context.scope.skipped().filter(({ kind }) => kind === 'ask'));
  }

  /** Ends a call that has started. The code gets the outcome once it is committed. */
  settle(call: Call, outcome: Outcome): void {
    if (this.stopped) this.#refuse(call);
    if (this.stopped || call.state !== 'started') return;
    call.state = 'settled';
    call.entry.outcome = outcome;
    if (call.entry.order !== undefined) this.#queueDelivery(call);
    else {
      call.entry.to = Date.now();
      this.#unrecorded.push(call);
    }
    this.wake();
  }

  /** Closes a call with no outcome, and those inside it. */
  drop(call: Call): void {
    if (call.state === 'closed') return;
    for (const child of call.children) this.drop(child);
    this.#close(call);
  }

  /** Work that is under way is refused when it ends. Open waits never settle. */
  stop(refusal?: Error): void {
    if (this.stopped) return;
    this.stopped = { refusal };
    this.#stall.clear();
    const queued = [...this.#unstarted, ...this.#unrecorded, ...this.#undelivered];
    for (const call of queued) if (!call.spec.waits) this.#refuse(call);
    for (const call of this.open) call.spec.closed?.(call);
  }

  /** Has the journal look at its state again, a tick from now. */
  wake(): void {
    this.#pumpAgain = true;
    if (this.#pumping) return;
    this.#pumping = true;
    this.#pump().catch((error) => this.#owner.failed(error));
  }

  /** New work need not wait for a tick, unless its identity or that of an earlier call is still open. */
  #mayStartAtOnce(call: Call): boolean {
    const { scope } = call.context;
    const previous = this.#untraced.at(-2);
    const isNext = this.#unpaired.length === 0 && (!previous || previous.record !== undefined);
    const isNew = !this.#replay && scope.unclaimed(call.stem).length === 0 && scope.skipped().length === 0;
    return isNext && isNew && !call.mustBeStoredFirst && this.#owner.hasTurn;
  }

  async #pump(): Promise<void> {
    while (this.#pumpAgain) {
      // After a tick, the code has done all that follows from the last outcome.
      await sharedTick();
      this.#pumpAgain = false;
      if (this.stopped) break;
      if (!this.#owner.hasTurn) {
        this.#owner.needsTurn();
        break;
      }
      this.#unusedSignals.look(this.#untraced.length > 0 ? await this.#traceCalls() : []);
      await this.#advance();
    }
    this.#pumping = false;
  }

  async #advance(): Promise<void> {
    this.#unpaired = this.#unpaired.filter((call) => !this.#tryToPair(call));
    if (this.stopped || this.#deliverNext()) return;
    if (this.#replay && !this.#replay.next) {
      if (this.#owner.replayOnly) return this.#owner.replayed();
      this.#replay = undefined;
      this.#stall.clear();
      this.#owner.replayed();
      if (this.stopped) return;
    }
    if ((this.#replay || this.#unpaired.length > 0) && this.#handleStall()) return this.wake();
    if (this.#replay) return;

    for (const call of this.#unstarted.splice(0)) this.#start(call);
    await this.#owner.resolveWait();
    if (this.stopped || this.#untraced.length > 0) return;
    if (this.#unrecorded.length > 0) await this.#record();
    else await this.#owner.idle();
  }

  async #traceCalls(): Promise<Call[]> {
    const calls = this.#untraced.slice();
    await Promise.all(calls.map((call) => call.locate()));
    this.#untraced.splice(0, calls.length);
    for (const call of calls) {
      if (call.record) this.#saveBeginning(call);
      else this.#unpaired.push(call);
      if (call.context.scope.isAmbiguous(call)) this.#owner.ambiguous(call.spec.name);
    }
    return calls;
  }

  /** Gives false while the call has no record and others are unclaimed: its namesakes, or those that must come before new work. */
  #tryToPair(call: Call): boolean {
    if (call.state === 'closed' || this.stopped) return true;
    const { scope } = call.context;
    const [oldest] = scope.unclaimed(call.stem);
    const record = this.#pairsByBranch ? call.findRecord() : oldest;
    if (!record && (oldest || scope.skipped().length > 0)) return false;
    this.#pair(call, record && scope.claim(record));
    if (call.isNew || (!call.entry.legacy && (call.entry.branch ?? '') !== call.branch))
      this.#saveBeginning(call);
    return true;
  }

  #pair(call: Call, record: CallRecord | undefined): void {
    const { kind, name, digest, optional, composite } = call.spec;
    call.isNew = !record;
    call.record =
      record ??
      call.context.scope.add(call.stem, kind, name, {
        lagMs: call.lagMs,
        digest,
        optional,
        branch: UNKNOWN_BRANCH,
      });
    const { entry } = call;
    if (record) {
      this.#replay?.claimed(record);
      if (entry.shown && entry.digest !== undefined && entry.digest !== digest)
        this.#owner.diverged(
          `${describeCall(record)} now asks something other than what the caller was shown`,
          [],
        );
      if (this.stopped) return;
      if (this.#owner.mustEnter?.(record) && (entry.outcome || !composite))
        call.spec.start(call)?.catch(() => {});
    } else {
      if (digest !== undefined) entry.after = this.#nextOrder;
      // Format 1 kept a stream's calls at the top level, where a replay of the finished stream never makes them.
      if (this.#legacy.apply && call.context.parent?.spec.kind === 'stream') entry.optional = true;
    }
    if (entry.outcome && entry.order !== undefined) {
      call.state = 'settled';
      this.#queueDelivery(call);
    } else if (this.#replay && !(record && composite)) this.#unstarted.push(call);
    else this.#start(call);
  }

  #saveBeginning(call: Call): void {
    call.entry.branch = call.branch || undefined;
    this.#output.save(call.record);
  }

  #start(call: Call): void {
    if (call.state !== 'pending' || this.stopped) return;
    call.state = 'started';
    this.isPastRecord ||= call.isNew;
    const start = () =>
      call.spec.start(call)?.then(
        (outcome) => this.settle(call, outcome),
        (error) => this.settle(call, { error: recordError(error) }),
      );
    // The outcome was stored, and a crash came before it had its place in the order.
    if (call.entry.outcome) this.settle(call, call.entry.outcome);
    else if (call.resume) call.resume(start);
    else start();
  }

  async #record(): Promise<void> {
    const calls = this.#unrecorded.splice(0);
    for (const call of calls) {
      call.entry.order = this.#nextOrder++;
      this.#output.save(call.record);
    }
    const committed = await this.#output.commit();
    for (const call of calls) {
      if (committed && !this.stopped) this.#queueDelivery(call);
      else if (!call.spec.waits) this.#refuse(call);
    }
    if (this.#untraced.length > 0 || !this.#deliverNext()) this.wake();
  }

  #queueDelivery(call: Call): void {
    const order = call.entry.order as number;
    const before = this.#undelivered.findLastIndex(({ entry }) => (entry.order as number) < order);
    this.#undelivered.splice(before + 1, 0, call);
  }

  #deliverNext(): boolean {
    const [call] = this.#undelivered;
    if (!call || this.stopped || this.#replay?.allows(call.record) === false) return false;
    this.#undelivered.shift();
    this.#replay?.delivered(call.record);
    this.wake();
    if (call.state === 'closed') return true;
    const { spec, entry } = call;
    const order = entry.order as number;
    if (order >= this.#recordedOrders) this.isPastRecord = this.hasNewOutcome = true;
    if (spec.waits) this.waitsEnded++;
    if (spec.waits && this.#legacy.waitEnded(spec.kind, order)) this.#top.scope.forget(isLeftOver);
    this.activity++;
    this.#outcomes++;
    this.lastDelivered = call;
    this.#unusedSignals.delivered(call);
    this.#markImmediate();
    this.recentCalls = [];

    for (const child of call.children) if (child.spec.waits || spec.composite) this.drop(child);
    this.#close(call);
    try {
      if (entry.outcome?.error) throw rebuildError(entry.outcome.error);
      // A retry of the enclosing step may get the same value again, so the code must not change the recorded one.
      const value = call.record.parent ? structuredClone(entry.outcome?.value) : entry.outcome?.value;
      call.promise.settle({ value: spec.result ? spec.result(call) : value });
    } catch (error) {
      call.error = error;
      this.failures.push(call);
      call.promise.settle({ error });
    }
    call.context.onDelivered?.(call);
    return true;
  }

  #markImmediate(): void {
    this.isImmediate = true;
    queueMicrotask(() => process.nextTick(() => (this.isImmediate = false)));
  }

  #close(call: Call): void {
    call.state = 'closed';
    this.open.delete(call);
    call.context.parent?.children.delete(call);
    call.spec.closed?.(call);
    call.onClosed?.();
  }

  #refuse(call: Call): void {
    if (this.stopped?.refusal) call.promise.settle({ error: this.stopped.refusal });
  }

  /** If nothing happens for a while, the code is not going to make the calls that are awaited. Gives true once it stops waiting for them. */
  #handleStall(): boolean {
    const [unpaired] = this.#unpaired;
    const namesakes = unpaired?.context.scope.unclaimed(unpaired.stem) ?? [];
    const missing = namesakes[0]
      ? namesakes
      : (unpaired?.context.scope.skipped() ?? this.#replay?.missing() ?? []);
    const ended = this.codeHasEnded;
    if (!missing[0] || (this.open.size === 0 && !ended)) return false;
    const patience = () => patienceMs({ missing, open: [...this.open], ended, strict: this.#owner.strict });
    if (!this.#stall.hasRunOut(this.activity + Number(ended), patience)) return false;
    if (namesakes[0]) {
      this.#pairsByBranch = false;
      this.#owner.warn(`${describeCall(missing[0])} is now called in another branch of Promise.all`);
      return true;
    }
    this.#skip(missing);
    return true;
  }

  #skip(missing: readonly CallRecord[]): void {
    const [first] = missing;
    if (!first) return;
    this.#owner.diverged(
      first.kind === 'patch'
        ? `${describeCall(first)} was true in this task, but the code neither calls it at this point nor lists it in retiredPatches`
        : `${describeCall(first)} was recorded, but the code no longer calls it at this point`,
      missing,
    );
    for (const record of this.stopped ? [] : missing) {
      record.entry.optional = true;
      this.#output.save(record);
    }
  }
}

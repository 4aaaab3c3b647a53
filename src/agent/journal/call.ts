import { CallPromise } from './call-promise.ts';
import { type CallRecord, type Entry, type Kind, type Outcome, UNKNOWN_BRANCH } from './format.ts';
import type { CallScope } from './scope.ts';

/** What a method of the task handle tells the journal about one call. */
export interface CallSpec<Value = unknown> {
  kind: Kind;
  name: string;
  /** It may wait for something outside the process, for any length of time. */
  waits?: boolean;
  /** Its work is only to make other calls, so it may run during a replay. */
  composite?: boolean;
  /** Later code may leave it out. */
  optional?: true;
  /** A hash of what it shows to the caller. */
  digest?: string;
  /** Begins the work, if no outcome is recorded. A call that gives no promise is settled through `Journal.settle`. */
  start(call: Call): Promise<Outcome> | undefined;
  /** Makes what the code gets from a recorded success. By default, that is the recorded value. */
  result?(call: Call): Value;
  /** Called when the code gets the outcome, or when the call is dropped without one. */
  closed?(call: Call): void;
}

/** Where the code is running. */
export interface CallContext {
  scope: CallScope;
  parent?: Call;
  inStep?: boolean;
  onDelivered?(call: Call): void;
}

/** A call that the code has made, until it has its outcome. */
export class Call {
  readonly spec: CallSpec;
  readonly context: CallContext;
  readonly stem: string;
  readonly promise = new CallPromise<unknown>();
  /** The calls inside it that have no outcome yet. */
  readonly children = new Set<Call>();
  /** Set before the call starts or gets an outcome. */
  record!: CallRecord;
  state: 'pending' | 'started' | 'settled' | 'closed' = 'pending';
  /** Whether it had no record. */
  isNew = false;
  /** Whether the code that it encloses has begun in this run. */
  hasRun = false;
  /** Its work only watches something outside the process, so the turn need not wait for it. */
  background = false;
  /** Its identity depends on timing until it is stored, so its work must not begin before that. */
  mustBeStoredFirst = false;
  branch = '';
  /** What the last trace showed. See `Awaiters`. */
  blocking = false;
  awaited = false;
  /** Whether the code made it straight on from its start or from an outcome, and so at the same point in every turn. */
  isImmediate = true;
  /** The journal's count of outcomes when the call was made. */
  outcomesBefore = 0;
  lagMs: number | undefined;
  /** What the code was thrown, if the call failed. */
  error: unknown;
  onClosed: (() => void) | undefined;
  /** Starts the work in the async context of the code that made the call. */
  resume: ((start: () => void) => void) | undefined;
  /** The promise's `subscriptions` when a trace last showed it as blocking, and as awaited. */
  #blockedWith: number | undefined;
  #awaitedWith: number | undefined;

  constructor(spec: CallSpec, context: CallContext, stem: string) {
    this.spec = spec;
    this.context = context;
    this.stem = stem;
  }

  get entry(): Entry {
    return this.record.entry;
  }

  /** It seems to have lost a race: code waited for it, and no longer does. */
  get lost(): boolean {
    const { subscriptions } = this.promise;
    return (
      (!this.blocking && this.#blockedWith === subscriptions) ||
      (!this.awaited && this.#awaitedWith === subscriptions)
    );
  }

  /** It has lost a race, or a call that encloses it has. */
  get abandoned(): boolean {
    return this.lost || this.context.parent?.abandoned === true;
  }

  /** Whether the turn must go on for its sake. A call that encloses others is waiting while they are. */
  get working(): boolean {
    return this.children.size === 0 && this.mayBeWorking;
  }

  /** As `working`, but a call inside it that seems to have lost a race does not count. */
  get mayBeWorking(): boolean {
    if (this.state !== 'started' || this.background || (this.spec.waits && !this.spec.composite))
      return false;
    for (const child of this.children) if (!child.lost) return false;
    return true;
  }

  async hasJustLost(): Promise<boolean> {
    if (this.abandoned) return false;
    await this.refresh();
    return this.abandoned;
  }

  /** Updates `blocking` and `abandoned`. */
  async refresh(): Promise<void> {
    await this.#trace();
    await this.context.parent?.refresh();
  }

  /** Finds the branch that the call was made in. */
  async locate(): Promise<void> {
    const [callers, awaiters] = [this.branch, await this.#trace()];
    // If the call has lost a race already, the trace from its promise stops short of the code that made it.
    const isWhole = this.blocking || awaiters.startsWith(callers);
    this.branch = isWhole ? awaiters : [callers, awaiters].filter(Boolean).join('.');
  }

  async #trace(): Promise<string> {
    const { branch, blocking, awaited } = await this.promise.awaiters();
    this.blocking = blocking;
    this.awaited = awaited;
    if (awaited) this.#awaitedWith = this.promise.subscriptions;
    if (blocking) this.#blockedWith = this.promise.subscriptions;
    return branch;
  }

  /**
   * The recorded call that this one repeats, if one of its namesakes was made in the same branch.
   * Of questions that were open together, it is the one that reads the same.
   */
  findRecord(): CallRecord | undefined {
    const namesakes = this.context.scope.unclaimed(this.stem);
    const inBranch = ({ entry }: CallRecord) =>
      entry.legacy || [this.branch, UNKNOWN_BRANCH].includes(entry.branch ?? '');
    const first = namesakes.find(inBranch);
    const { digest } = this.spec;
    if (!first || first.entry.digest === digest) return first;
    const { order = Number.POSITIVE_INFINITY } = first.entry;
    const isTwin = (other: CallRecord) =>
      other.entry.digest === digest && (other.entry.after ?? 0) <= order && inBranch(other);
    return namesakes.find(isTwin) ?? first;
  }
}

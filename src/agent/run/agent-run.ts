import type { FileHost } from '../../files/files.ts';
import type { FileReader } from '../../files/reader.ts';
import type { TaskIds } from '../../protocol/events.ts';
import type { Message, Part, StreamResponse } from '../../protocol/types.ts';
import { SIGNALS, type TaskReads, type TurnInput } from '../../runtime/driver.ts';
import type { Retry } from '../../store/retry.ts';
import type { Scope, Signal } from '../../store/task-store.ts';
import type { Log } from '../../support/log.ts';
import type { Agent } from '../define-agent.ts';
import type { DelegatedTasks } from '../delegation/delegated-tasks.ts';
import type { CallRecord } from '../journal/format.ts';
import { Journal } from '../journal/journal.ts';
import type { JournalOwner } from '../journal/owner.ts';
import type { Metering } from '../metering.ts';
import { CLOSED, OpenWaits } from './open-waits.ts';
import { Output } from './output.ts';
import { ShownQuestion } from './shown-question.ts';
import { Signals } from './signals.ts';
import { needsCancel, type StoredTask } from './stored-task.ts';
import { Versioning } from './versioning.ts';
import { withStoreOf } from './with-store.ts';

/** What the runs of one agent share. */
export interface AgentServices {
  agent: Agent;
  store: TaskReads;
  files: FileReader;
  /** Throws in `tasuki replay`, which writes nothing. */
  fileHost(): FileHost;
  log: Log;
  delegatedTasks: DelegatedTasks;
  metering: Pick<Metering, 'add' | 'hasBudget' | 'refusalFor'>;
  /** A token that tells another agent on whose behalf this one calls. */
  assertionFor(owner: string, audience: string): Promise<string>;
  /** Rejects if the server does not know its own address. */
  callbackUrl(taskId: string, name: string, secret: string): Promise<string>;
}

export interface TaskFacts extends TaskIds, Scope {
  skill?: string;
  input: TurnInput;
  /** The id of the question that the caller may answer. */
  question?: string;
  /** Whether an earlier attempt at this turn was cut off. */
  isRetry?: boolean;
}

/** How `run` ended: with its result, with an error, or with the status that it asked for. */
export type Ending = { result: Part | undefined } | { error: unknown } | { status: StreamResponse };

/** Decides what becomes of a run. It either takes it through turns, or only replays it. */
export interface RunOwner extends JournalOwner {
  /** Resolves once the run's `ending` has taken effect, or will not. */
  ended(): Promise<void>;
  withStore: Retry;
}

/** One execution of an agent's `run`, from the top: the state that its calls share. */
export class AgentRun {
  readonly id: string;
  readonly contextId: string;
  /** The id that idempotency keys are made from. A retry keeps that of the task which failed. */
  readonly keysFrom: string;
  readonly task: TaskFacts;
  readonly services: AgentServices;
  readonly log: Log;
  readonly history: Message[];
  readonly versioning: Versioning;
  readonly output: Output;
  readonly journal: Journal;
  readonly signals: Signals;
  readonly waits: OpenWaits;
  readonly question: ShownQuestion;
  /** The delegations whose tasks may still be running. */
  readonly delegations: Set<CallRecord>;
  /** When each job that outlasts a turn began. While there is one, the task is woken now and then, in case this process dies. */
  readonly backgroundJobs = new Map<object, number>();
  /** The task's memos, by name. Those of calls are read through the journal. */
  readonly memos: Map<string, unknown>;
  /** When the signals were last read, in epoch milliseconds. */
  signalsReadAt: number;
  ending: Ending | undefined;
  readonly #owner: RunOwner;
  readonly #historySeq: number;
  readonly #isFirst: boolean;
  #controller: AbortController | undefined;
  #abortReason: Error | undefined;

  constructor(services: AgentServices, task: TaskFacts, stored: StoredTask, owner: RunOwner) {
    const { all, header } = stored.journal;
    this.id = task.id;
    this.contextId = task.contextId;
    this.keysFrom = header?.keysFrom ?? task.id;
    this.task = task;
    this.services = services;
    this.log = services.log;
    this.history = stored.history;
    this.versioning = new Versioning(services.agent, stored, task.input.version);
    this.output = new Output(this.versioning);
    for (const { kind, name, entry } of all)
      if (kind === 'patch' && this.versioning.patchValue(name) === 'retired') entry.optional = true;
    this.journal = new Journal(stored.journal, this.output, owner, this.versioning.stored.legacyOrders);
    this.signals = new Signals(all, stored.inheritedSignals);
    this.waits = new OpenWaits(this);
    this.question = new ShownQuestion(this, this.waits);
    this.question.record = all.find(
      ({ entry }) => task.question !== undefined && entry.questionId === task.question,
    );
    this.delegations = new Set(all.filter(needsCancel));
    this.memos = new Map(stored.memos);
    this.signalsReadAt = stored.readAt;
    this.#owner = owner;
    this.#historySeq = stored.seq;
    this.#isFirst = all.length === 0 && !header && !task.isRetry;
    this.#addSignals(stored.signals);
  }

  /** Made on demand: few agents read it, and it is expensive on Node 20. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  /** Whether no other version of the code can have been where this one is now. */
  get isOnNewGround(): boolean {
    const { journal } = this;
    return this.#isFirst || journal.hasNewOutcome || !(journal.expectsMore || this.versioning.codeHasChanged);
  }

  /** Whether the last turn that did any work was cut off. A hold may lie between that turn and this. */
  get followsCut(): boolean {
    return this.task.isRetry === true || this.versioning.stored.wasCutOff === true;
  }

  /** Whether an earlier turn has sent what the code says now. After a crash, it may not have sent the last of it. */
  get isRepeating(): boolean {
    return !this.journal.isPastRecord && (!this.followsCut || this.journal.expectsMore);
  }

  /** Only `reject` and `fail` can change how a run has ended, and only if it has returned. */
  end(ending: Ending): Promise<void> {
    if (!this.ending || ('result' in this.ending && 'status' in ending)) this.ending = ending;
    this.journal.codeHasEnded = true;
    return this.#owner.ended();
  }

  diverged(description: string): void {
    this.#owner.diverged(description, []);
  }

  /** Later calls reject with `refusal`, or never settle if there is none. */
  stop(refusal?: Error): void {
    this.journal.stop(refusal);
    this.output.close();
    this.waits.clearTimer();
  }

  abort(reason: Error): void {
    this.#abortReason ??= reason;
    this.stop(reason);
    this.#controller?.abort(this.#abortReason);
  }

  /** Calls the store for the code. An outage is waited out, or else stops the run, so it is never the outcome of a call. */
  readonly withStore: Retry = (call) => this.#owner.withStore(call);

  /** Resolves to whether the record is committed. */
  store(record: CallRecord): Promise<boolean> {
    this.output.save(record);
    return this.output.commit();
  }

  /** Asks for a turn if the run has none. Resolves to false if the run stops first. */
  async untilLive(): Promise<boolean> {
    this.journal.wake();
    return (await this.output.live()) !== undefined;
  }

  /** Reads the signals that are new. If the store stays down, the turn is aborted. */
  async readSignals(turn = this.output.turn): Promise<void> {
    const startedAt = Date.now();
    const read = () => this.services.store.signals(this.id, this.signals.seen);
    if (turn)
      await withStoreOf(turn, read).then(
        (signals) => this.#addSignals(signals),
        () => {},
      );
    this.signalsReadAt = Math.max(this.signalsReadAt, startedAt);
  }

  /** Afterwards the question has a signal: this one, or an answer that came first. */
  async closeQuestion(questionId: string): Promise<void> {
    const isStatus = questionId === this.question.id && this.question.isStatus;
    const status = isStatus ? this.question.working({ closed: questionId }) : undefined;
    await this.output.turn?.addSignal({ name: CLOSED, key: questionId }, status);
    await this.readSignals();
  }

  #addSignals(signals: Signal[]): void {
    for (const { name, key, message, messageSeq = 0, chunk } of this.signals.add(signals)) {
      if (message && !chunk && messageSeq > this.#historySeq) this.history.push(message);
      // An answer to any question sets the task working.
      if (name === SIGNALS.answer) this.question.isStatus = false;
      if (key !== undefined && key === this.question.id) this.question.set(undefined);
    }
  }
}

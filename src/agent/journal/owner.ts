import type { CallRecord } from './format.ts';

export interface JournalOutput {
  /** Queues a record to be stored, once the replay is over. */
  save(record: CallRecord): void;
  /** Resolves to whether everything that was queued is stored. */
  commit(): Promise<boolean>;
}

/** Decides what follows from the journal's state. */
export interface JournalOwner {
  /** False between turns. */
  readonly hasTurn: boolean;
  /** Whether a divergence would put the task on hold. */
  readonly strict: boolean;
  /** Set if no new work is to start after the replay. */
  readonly replayOnly?: boolean;
  /** Whether to run a call's work during the replay, for the sake of the calls inside it. */
  mustEnter?(record: CallRecord): boolean;
  /** The code no longer fits the record. The owner may stop the journal. */
  diverged(description: string, skipped: readonly CallRecord[]): void;
  warn(description: string): void;
  /** Parallel calls with this name can be told apart only by their timing. */
  ambiguous(name: string): void;
  replayed(): void;
  /** The code has something to do, and there is no turn. */
  needsTurn(): void;
  /** May settle one open wait. */
  resolveWait(): Promise<void>;
  /** There is no outcome to record or to deliver. */
  idle(): Promise<void>;
  failed(error: unknown): void;
}

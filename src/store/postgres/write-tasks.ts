import { unescaped } from '../escape.ts';
import type { NewTask, Position, TaskWrite, WriteResult } from '../task-store.ts';
import { argumentsFor, type BatchedWrite, batched, inRounds, type RoundResult } from './batch.ts';
import { WRITE_BATCH } from './functions/write-batch.ts';
import type { Query } from './query.ts';

const BATCH_BYTES = 8 * 1024 * 1024;
const BATCH_WRITES = 200;

/** With more than one, a batch that waits for a lock or the disk does not block every other write. */
const MAX_CONCURRENT_BATCHES = 2;

/** A batch has the cost of several writes, so a second that is not full goes out only once the first has taken this long. */
const OVERTAKE_AFTER_MS = 10;

interface Pending extends BatchedWrite {
  /** Set if other replicas are to hear of the write. */
  announcedAs: string | undefined;
  resolve(result: WriteResult): void;
  reject(error: unknown): void;
}

/** A new task has no subscribers, and memos or a wake-up move none of a task's counters. */
const movesPosition = (write: NewTask | TaskWrite): write is TaskWrite =>
  'taskId' in write && (write.events.length > 0 || write.lease !== undefined || write.signal !== undefined);

/** The database rejected the statement and committed nothing, so its writes can safely be retried one by one. */
function isDataError(error: unknown): boolean {
  return /^(22|23|40|54)/.test((error as { cause?: { code?: string } }).cause?.code ?? '');
}

/** Collects writes while earlier batches are in flight, and commits each batch in one statement. */
export class BatchWriter {
  readonly #query: Query;
  readonly #onChange: (position: Position) => void;
  readonly #pending: Pending[] = [];
  /** Each batch in flight, with when it was sent. */
  readonly #sending = new Map<Promise<void>, number>();
  #overtake: NodeJS.Timeout | undefined;

  constructor(query: Query, onChange: (position: Position) => void) {
    this.#query = query;
    this.#onChange = onChange;
  }

  write(write: NewTask | TaskWrite): Promise<WriteResult> {
    return new Promise((resolve, reject) => {
      const announcedAs = movesPosition(write) ? write.taskId : undefined;
      const pending = Object.assign(batched(write), { announcedAs, resolve, reject });
      if (this.#pending.push(pending) === 1) setImmediate(() => this.#sendNext());
    });
  }

  async flush(): Promise<void> {
    for (this.#sendNext(); this.#sending.size > 0; ) await Promise.all(this.#sending.keys());
  }

  #sendNext(): void {
    clearTimeout(this.#overtake);
    while (this.#pending.length > 0 && this.#sending.size < MAX_CONCURRENT_BATCHES) {
      let bytes = 0;
      const full = this.#pending.findIndex(({ json }, index) => {
        bytes += json.length;
        return index > 0 && (index >= BATCH_WRITES || bytes > BATCH_BYTES);
      });
      const [sentAt = Number.NEGATIVE_INFINITY] = this.#sending.values();
      const waitMs = sentAt + OVERTAKE_AFTER_MS - performance.now();
      if (full < 0 && waitMs > 0) {
        this.#overtake = setTimeout(() => this.#sendNext(), Math.ceil(waitMs));
        return;
      }
      const sending: Promise<void> = this.#commit(
        this.#pending.splice(0, full < 0 ? this.#pending.length : full),
      ).then(() => {
        this.#sending.delete(sending);
        this.#sendNext();
      });
      this.#sending.set(sending, performance.now());
    }
  }

  async #commit(writes: Pending[]): Promise<void> {
    try {
      const rounds = inRounds(writes);
      const sql = `SELECT ${WRITE_BATCH.name}($1, $2, $3, $4) AS result`;
      const rows = await this.#query<{ result: RoundResult }>(sql, argumentsFor(rounds));
      for (const [index, { result }] of rows.entries())
        this.#resolveRound(rounds[index] as Pending[], result);
    } catch (error) {
      if (!isDataError(error))
        for (const write of [...writes, ...this.#pending.splice(0)]) write.reject(error);
      else if (writes.length === 1) writes[0]?.reject(error);
      else for (const write of writes) await this.#commit([write]);
    }
  }

  #resolveRound(writes: Pending[], [results, owed]: RoundResult): void {
    for (const [index, [outcome, seq, fence, signals, earlier]] of results.entries()) {
      const { id, announcedAs, resolve } = writes[index] as Pending;
      if (outcome === 'duplicate') resolve({ outcome, taskId: unescaped(earlier ?? id) });
      else if (outcome !== 'committed') resolve({ outcome });
      else {
        resolve({ outcome, seq, fence, owed: owed?.includes(id) || undefined });
        if (announcedAs) this.#onChange({ taskId: announcedAs, seq, fence, signals });
      }
    }
  }
}

import { encodeAppend, encodeCreate } from '../encode-write.ts';
import { unescaped } from '../escape.ts';
import type { NewTask, Position, TaskWrite, WriteResult } from '../task-store.ts';
import { WRITE_BATCH } from './functions/write-batch.ts';
import type { Query } from './query.ts';

const BATCH_BYTES = 8 * 1024 * 1024;
const BATCH_WRITES = 200;

/** With more than one, a batch that waits for a lock or the disk does not block every other write. */
const MAX_CONCURRENT_BATCHES = 2;

interface Pending {
  taskId: string;
  json: string;
  resolve(result: WriteResult): void;
  reject(error: unknown): void;
}

type Outcome = WriteResult & { signals: number };

/** The database rejected the statement and committed nothing, so its writes can safely be retried one by one. */
function isDataError(error: unknown): boolean {
  return /^(22|23|40|54)/.test((error as { cause?: { code?: string } }).cause?.code ?? '');
}

/** Collects writes while earlier batches are in flight, and commits each batch in one statement. */
export class BatchWriter {
  readonly #query: Query;
  readonly #onChange: (position: Position) => void;
  readonly #pending: Pending[] = [];
  readonly #sending = new Set<Promise<void>>();

  constructor(query: Query, onChange: (position: Position) => void) {
    this.#query = query;
    this.#onChange = onChange;
  }

  write(write: NewTask | TaskWrite): Promise<WriteResult> {
    return new Promise((resolve, reject) => {
      // A new task has no subscribers, so other replicas are not notified of it.
      const taskId = 'taskId' in write ? write.taskId : '';
      const json = JSON.stringify('taskId' in write ? encodeAppend(write) : encodeCreate(write));
      if (this.#pending.push({ taskId, json, resolve, reject }) === 1) setImmediate(() => this.#sendNext());
    });
  }

  async flush(): Promise<void> {
    for (this.#sendNext(); this.#sending.size > 0; ) await Promise.all(this.#sending);
  }

  #sendNext(): void {
    while (this.#pending.length > 0 && this.#sending.size < MAX_CONCURRENT_BATCHES) {
      let bytes = 0;
      const full = this.#pending.findIndex(({ json }, index) => {
        bytes += json.length;
        return index > 0 && (index >= BATCH_WRITES || bytes > BATCH_BYTES);
      });
      const sending: Promise<void> = this.#commit(
        this.#pending.splice(0, full < 0 ? this.#pending.length : full),
      ).then(() => {
        this.#sending.delete(sending);
        this.#sendNext();
      });
      this.#sending.add(sending);
    }
  }

  async #commit(writes: Pending[]): Promise<void> {
    try {
      const rows = await this.#query<{ result: Outcome }>(`SELECT ${WRITE_BATCH.name}($1) AS result`, [
        `[${writes.map(({ json }) => json)}]`,
      ]);
      for (const [index, { result }] of rows.entries()) this.#resolveWrite(writes[index] as Pending, result);
    } catch (error) {
      if (!isDataError(error))
        for (const write of [...writes, ...this.#pending.splice(0)]) write.reject(error);
      else if (writes.length === 1) writes[0]?.reject(error);
      else for (const write of writes) await this.#commit([write]);
    }
  }

  #resolveWrite({ taskId, resolve }: Pending, result: Outcome): void {
    if (result.outcome === 'duplicate') resolve({ outcome: 'duplicate', taskId: unescaped(result.taskId) });
    else if (result.outcome !== 'committed') resolve(result);
    else {
      const { seq, fence, signals, owed } = result;
      resolve({ outcome: 'committed', seq, fence, owed: owed || undefined });
      if (taskId) this.#onChange({ taskId, seq, fence, signals });
    }
  }
}

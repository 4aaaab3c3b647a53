import { sizeOfEvent } from '../../protocol/large-task.ts';
import { isTerminal, statusOf } from '../../protocol/task-state.ts';
import type { StreamResponse } from '../../protocol/types.ts';
import type { Lease, Memo, TaskWrite, WriteResult } from '../../store/task-store.ts';
import type { NewWebhook } from '../../store/webhook-store.ts';
import type { TurnOutput } from '../driver.ts';
import type { ChunkPacer } from './chunk-pacer.ts';

/** How far an agent may run ahead of the store. */
const MAX_UNSENT_EVENTS = 1000;
const MAX_UNSENT_BYTES = 1024 * 1024;

/** Keeps an event well below what clients take. */
const MAX_JOINED_LENGTH = 16 * 1024;

type Append = (write: TaskWrite) => Promise<Pick<WriteResult, 'outcome'>>;

/**
 * A driver goes on changing the object in a memo, and a batch may be encoded late, or again after an outage. It must not
 * then say more than its events show, such as that a stream has ended.
 */
const asItIsNow = ([name, value]: Memo): Memo => [name, value?.constructor === Object ? { ...value } : value];

/** Batches one turn's writes and commits them in order under its fence. Its promises never reject. */
export class TurnWriter implements TurnOutput {
  readonly #append: Append;
  readonly #lease: Lease;
  readonly #input: unknown;
  readonly #onStopped: (storeError?: unknown) => void;
  readonly #pacer: ChunkPacer;
  readonly #flushLater = () => void this.flush();
  #isHeld = false;
  #events: StreamResponse[] = [];
  #memos: Memo[] = [];
  #fields: Pick<TaskWrite, 'webhook' | 'cleanup'> | undefined;
  /** Whether this turn has asked for a cleanup. */
  needsCleanup = false;
  #writes = 0;
  #bytes = 0;
  #timer: NodeJS.Immediate | undefined;
  #lastCommit = Promise.resolve(true);
  #commitQueued = false;
  #waitsFor: Promise<unknown> | undefined;

  /** `onStopped` is called when a write is refused, or with the error when one fails. Nothing is written after it. */
  constructor(
    lease: Lease,
    input: unknown,
    pacer: ChunkPacer,
    append: Append,
    onStopped: (storeError?: unknown) => void,
  ) {
    this.#append = append;
    this.#pacer = pacer;
    this.#lease = lease;
    this.#input = input;
    this.#onStopped = onStopped;
  }

  add(event: StreamResponse): Promise<unknown> | undefined {
    this.#events.push(event);
    this.#bytes += sizeOfEvent(event);
    if (this.#events.length >= MAX_UNSENT_EVENTS || this.#bytes >= MAX_UNSENT_BYTES) return this.flush();
    if (event.artifactUpdate?.append && !event.artifactUpdate.lastChunk) this.#flushChunks();
    else this.#flushSoon();
    return undefined;
  }

  joinText(chunk: StreamResponse, text: string): boolean {
    const part = chunk.artifactUpdate?.artifact.parts[0];
    if (
      this.#events.at(-1) !== chunk ||
      part?.text === undefined ||
      part.text.length + text.length > MAX_JOINED_LENGTH
    )
      return false;
    part.text += text;
    this.#bytes += text.length;
    return true;
  }

  remember(memo: Memo): void {
    this.#memos.push(memo);
    this.#flushSoon();
  }

  register(webhook: NewWebhook): void {
    this.#fields = { ...this.#fields, webhook };
  }

  needCleanup(needed: boolean): void {
    this.needsCleanup = needed;
    this.#fields = { ...this.#fields, cleanup: needed ? this.#input : null };
    this.#flushSoon();
  }

  isQueued(event: StreamResponse): boolean {
    return this.#events.includes(event);
  }

  flush(): Promise<boolean> {
    clearImmediate(this.#timer);
    this.#timer = undefined;
    if (this.#isHeld) this.#pacer.cancel(this.#flushLater);
    this.#isHeld = false;
    if (!this.#commitQueued) {
      this.#commitQueued = true;
      this.#lastCommit = this.#lastCommit.then((healthy) => healthy && this.#commit(this.#takeQueued()));
    }
    return this.#lastCommit;
  }

  /** The next commit begins only once `done` has resolved. */
  waitFor(done: Promise<void>): void {
    this.#waitsFor = Promise.all([this.#waitsFor, done]);
  }

  /** Commits what is queued together with `more`. If that conflicts, it commits only what was queued, and resolves to false. */
  async flushWith({ events = [], memos = [], ...more }: Partial<TaskWrite>): Promise<boolean> {
    let conflicts = false;
    this.#lastCommit = this.#lastCommit.then(async (healthy) => {
      if (!healthy) return false;
      const queued = this.#takeQueued();
      await this.#waitsFor;
      const outcome = await this.#write({
        ...queued,
        ...more,
        events: [...queued.events, ...events],
        memos: [...(queued.memos ?? []), ...memos],
      });
      conflicts = outcome === 'conflict';
      return conflicts ? this.#commit(queued) : outcome !== 'refused';
    });
    await this.#lastCommit;
    return !conflicts;
  }

  #flushSoon(): void {
    this.#timer ??= setImmediate(this.#flushLater);
  }

  #flushChunks(): void {
    if (this.#isHeld || this.#timer || this.#commitQueued) return;
    this.#isHeld = this.#pacer.hold(this.#flushLater);
    if (!this.#isHeld) this.#flushSoon();
  }

  #takeQueued(): TaskWrite {
    const last = this.#events.at(-1);
    const finishes = last !== undefined && isTerminal(statusOf(last)?.state ?? 'TASK_STATE_WORKING');
    // The names of a journal's memos begin with a slash. They serve later turns, and a finished task has none.
    const memos = finishes ? this.#memos.filter(([name]) => !name.startsWith('/')) : this.#memos;
    const { taskId, fence } = this.#lease;
    const batch: TaskWrite = {
      taskId,
      fence,
      events: this.#events,
      memos: memos.map(asItIsNow),
      writeId: undefined,
      maxBytes: undefined,
    };
    if (this.#fields) Object.assign(batch, this.#fields);
    this.#fields = undefined;
    this.#events = [];
    this.#memos = [];
    this.#bytes = 0;
    this.#commitQueued = false;
    return batch;
  }

  async #commit(batch: TaskWrite): Promise<boolean> {
    if (this.#waitsFor) await this.#waitsFor;
    const isEmpty = batch.events.length === 0 && !batch.memos?.length && batch.cleanup === undefined;
    return isEmpty || (await this.#write(batch)) !== 'refused';
  }

  #write(batch: TaskWrite): Promise<WriteResult['outcome']> {
    batch.writeId = `${this.#lease.fence}.${++this.#writes}`;
    return this.#append(batch).then(
      ({ outcome }) => {
        if (outcome === 'refused') this.#onStopped();
        return outcome;
      },
      (error) => {
        this.#onStopped(error);
        return 'refused';
      },
    );
  }
}

import { isTerminal, statusOf } from '../../protocol/task-state.ts';
import type { Part, StreamResponse } from '../../protocol/types.ts';
import type { Lease, LeaseRequest, Memo, TaskWrite, WriteResult } from '../../store/task-store.ts';
import type { NewWebhook } from '../../store/webhook-store.ts';
import type { TurnOutput } from '../driver.ts';

/** How far an agent may run ahead of the store. */
const MAX_UNSENT_EVENTS = 1000;
const MAX_UNSENT_BYTES = 1024 * 1024;

type Append = (write: TaskWrite) => Promise<Pick<WriteResult, 'outcome'>>;

function sizeOf(part: Part): number {
  return (part.text ?? part.raw ?? part.url ?? JSON.stringify(part.data)).length;
}

/** Batches one turn's writes and commits them in order under its fence. Its promises never reject. */
export class TurnWriter implements TurnOutput {
  readonly #append: Append;
  readonly #lease: Lease;
  readonly #onStopped: (storeError?: unknown) => void;
  #events: StreamResponse[] = [];
  #memos: Memo[] = [];
  #nextLease: LeaseRequest | undefined;
  #webhook: NewWebhook | undefined;
  #writes = 0;
  #bytes = 0;
  #timer: NodeJS.Immediate | undefined;
  #lastCommit = Promise.resolve(true);
  #commitQueued = false;

  /** `onStopped` is called when a write is refused, or with the error when one fails. Nothing is written after it. */
  constructor(lease: Lease, append: Append, onStopped: (storeError?: unknown) => void) {
    this.#append = append;
    this.#lease = lease;
    this.#onStopped = onStopped;
  }

  add(event: StreamResponse): Promise<unknown> | undefined {
    this.#events.push(event);
    const parts = (event.artifactUpdate?.artifact ?? event.statusUpdate?.status.message)?.parts ?? [];
    for (const part of parts) this.#bytes += sizeOf(part);
    if (this.#events.length >= MAX_UNSENT_EVENTS || this.#bytes >= MAX_UNSENT_BYTES) return this.flush();
    this.#flushSoon();
    return undefined;
  }

  remember(memo: Memo): void {
    this.#memos.push(memo);
    this.#flushSoon();
  }

  /** Makes the next write the turn's last, and has it leave this lease in place of the turn's own. */
  defer(lease: LeaseRequest): void {
    this.#nextLease = lease;
  }

  register(webhook: NewWebhook): void {
    this.#webhook = webhook;
  }

  isQueued(event: StreamResponse): boolean {
    return this.#events.includes(event);
  }

  flush(): Promise<boolean> {
    clearImmediate(this.#timer);
    this.#timer = undefined;
    if (!this.#commitQueued) {
      this.#commitQueued = true;
      this.#lastCommit = this.#lastCommit.then((healthy) => this.#commit(healthy));
    }
    return this.#lastCommit;
  }

  #flushSoon(): void {
    this.#timer ??= setImmediate(() => this.flush());
  }

  async #commit(healthy: boolean): Promise<boolean> {
    const [events, memos, lease, webhook] = [this.#events, this.#memos, this.#nextLease, this.#webhook];
    this.#webhook = undefined;
    this.#nextLease = undefined;
    this.#events = [];
    this.#memos = [];
    this.#bytes = 0;
    this.#commitQueued = false;
    if (!healthy || (events.length + memos.length === 0 && !lease)) return healthy;

    const last = events.at(-1);
    const finishes = last !== undefined && isTerminal(statusOf(last)?.state ?? 'TASK_STATE_WORKING');
    try {
      const writeId = `${this.#lease.fence}.${++this.#writes}`;
      const { outcome } = await this.#append({
        writeId,
        events,
        lease,
        webhook,
        // A slot's name begins with a slash. Slots serve later turns, and a finished task has none.
        memos: finishes ? memos.filter(([name]) => !name.startsWith('/')) : memos,
        ...this.#lease,
      });
      if (outcome !== 'refused') return true;
      this.#onStopped();
    } catch (error) {
      this.#onStopped(error);
    }
    return false;
  }
}

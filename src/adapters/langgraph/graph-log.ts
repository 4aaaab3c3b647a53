import { AsyncResource } from 'node:async_hooks';
import type { TaskHandle } from '../../index.ts';
import type { Final } from '../frameworks/answer.ts';
import { record } from '../frameworks/record.ts';
import type { Interrupt } from './interrupts.ts';
import { type Packed, ValuePool } from './value-pool.ts';

/** One thing that a run of a graph did. Stored tasks and threads depend on these shapes. */
export interface Change {
  checkpoint?: { ns: string; id: string; parent?: string; values: Packed; metadata: Packed };
  writes?: {
    key: string;
    rows: [place: string, taskId: string, channel: string, value: Packed, path: string][];
  };
  /** A call is about to begin, in this place and for this input. */
  call?: { place: string; digest: string };
  interrupts?: Interrupt[];
  final?: Final;
}

interface Batch {
  items: string[];
  changes: Change[];
}

/**
 * The changes of a task's run are in its journal. When the run ends they join the thread, a list of the conversation's. So
 * a task that fails or is canceled leaves the thread as it was.
 */
export class GraphLog {
  readonly pool = new ValuePool();
  /** The changes of earlier runs in the conversation, and of this one. */
  readonly earlier: Change[] = [];
  readonly own: Change[] = [];
  /** Settles once every change so far is stored. */
  saved: Promise<void> = Promise.resolve();
  readonly #task: TaskHandle;
  readonly #thread: string;
  readonly #items: string[][] = [];
  #unsaved: Change[] = [];
  #batches = 0;
  /** A subgraph in a tool saves from inside that tool's group, and its changes belong to the run. */
  readonly #inRun = AsyncResource.bind((work: () => Promise<Batch | null>) => work());

  constructor(task: TaskHandle, name: string) {
    this.#task = task;
    this.#thread = `langgraph ${name}`;
  }

  async load(): Promise<void> {
    for (const { items, changes } of await this.#task.conversation.list<Batch>(this.#thread)) {
      this.pool.add(items);
      for (const change of changes) this.earlier.push(change);
    }
    // The first batch that has no record is the end. Reading it records it as empty.
    for (let isRecorded = true; isRecorded; ) {
      const batch = await this.#nextBatch(() => {
        isRecorded = false;
        return null;
      });
      if (!batch) continue;
      this.pool.add(batch.items);
      this.#items.push(batch.items);
      this.own.push(...batch.changes);
    }
  }

  add(change: Change): Promise<void> {
    this.own.push(change);
    if (this.#unsaved.push(change) === 1) this.saved = this.saved.then(() => this.#save());
    return this.saved;
  }

  joinThread(): Promise<void> {
    const changes = this.own.filter(({ checkpoint, writes }) => checkpoint ?? writes);
    const append = () => this.#task.conversation.append(this.#thread, { items: this.#items.flat(), changes });
    return record(this.#task, 'thread', append, { optional: true });
  }

  async #save(): Promise<void> {
    const batch = { items: this.pool.takeUnsaved(), changes: this.#unsaved.splice(0) };
    this.#items.push(batch.items);
    await this.#nextBatch(() => batch);
  }

  #nextBatch(make: () => Batch | null): Promise<Batch | null> {
    return this.#inRun(() => record(this.#task, `checkpoint ${++this.#batches}`, make, { optional: true }));
  }
}

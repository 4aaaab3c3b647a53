import { randomUUID } from 'node:crypto';
import type { Log } from '../protocol/log.ts';
import type { Artifact, Message, StreamResponse } from '../protocol/types.ts';
import type { Lease, Memo, TaskStore } from '../store/task-store.ts';
import { Activities } from './activities.ts';
import { failureEvent, type TaskIds } from './events.ts';
import { storeUnavailable, type TaskLog } from './task-log.ts';
import { TurnMemory } from './turn-memory.ts';
import { TurnWriter } from './turn-writer.ts';

/** One run of an agent's code under a lease. It is over at its first `end` or `abort`, whatever the code does. */
export class Turn implements TaskIds {
  readonly id: string;
  readonly contextId: string;
  readonly lease: Lease;
  readonly writer: TurnWriter;
  readonly log: Log;
  readonly activities = new Activities();
  /** Sends what looked like an earlier turn's output, if this turn ends without coming to that turn's question. */
  readonly ifDiverged: (() => void)[] = [];
  history: Message[] = [];
  memory = new TurnMemory([]);
  /** Set once the turn has asked a question, and only waits for its steps and streams. */
  pausing = false;
  readonly #onDone: () => void;
  readonly #store: TaskStore;
  #artifacts: Promise<Artifact[]> | undefined;
  #over = false;
  #controller: AbortController | undefined;
  #abortReason: Error | undefined;

  /** `onDone` is called, perhaps more than once, when the turn has no more use for its lease. */
  constructor(start: TaskIds & { fence: number }, taskLog: TaskLog, log: Log, onDone: () => void) {
    this.id = start.id;
    this.contextId = start.contextId;
    this.lease = { taskId: start.id, fence: start.fence };
    this.log = log;
    this.#store = taskLog.store;
    this.#onDone = onDone;
    this.writer = new TurnWriter(taskLog, this.lease, (storeError) => {
      if (storeError === undefined) return this.abort('The task was canceled or taken over');
      log.error({ err: storeError, taskId: this.id }, 'could not store the output of a task');
      taskLog.interrupt(this.id, storeUnavailable(storeError));
      this.abort('The task store is not available');
    });
  }

  get over(): boolean {
    return this.#over;
  }

  /** Why calls on the task are refused once the turn is over. */
  get refusal(): Error {
    return this.#abortReason ?? new Error('The task has already ended');
  }

  /** Made on demand: few agents read it, and it is dear on Node 20. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  /** Takes in what earlier turns left. Messages that arrived while that was being read come after it. */
  recall(history: Message[], memos: Memo[]): void {
    const known = new Set(this.history.length > 0 ? history.map(({ messageId }) => messageId) : []);
    this.history = [...history, ...this.history.filter(({ messageId }) => !known.has(messageId))];
    if (memos.length > 0) this.memory = new TurnMemory(memos);
  }

  /** What earlier turns produced. Read once, and only if it is wanted. */
  storedArtifacts(): Promise<Artifact[]> {
    this.#artifacts ??= this.#store
      .read(this.id, { artifacts: true, historyLength: 0 })
      .then((found) => found?.task.artifacts ?? []);
    return this.#artifacts;
  }

  /** Commits the status that settles the task, together with `memo`. */
  async end(status: StreamResponse, memo?: Memo): Promise<void> {
    if (this.#over) return;
    this.#over = true;
    if (this.memory.owesAnswers) for (const send of this.ifDiverged) send();
    this.writer.add(status);
    if (memo) this.writer.remember(memo);
    await this.writer.flush();
    this.#onDone();
  }

  /** The error may hold anything, so it goes to the log and the caller gets a reference to it. */
  crash(error: unknown): Promise<void> {
    const reference = randomUUID();
    this.log.error({ err: error, taskId: this.id, reference }, 'the agent threw');
    return this.end(failureEvent(this, `The agent failed. Reference: ${reference}`));
  }

  /** Stops the turn without a word in the log of the task. */
  abort(reason: string): void {
    this.#over = true;
    this.#abortReason ??= new DOMException(reason, 'AbortError');
    this.#controller?.abort(this.#abortReason);
    this.#onDone();
  }
}

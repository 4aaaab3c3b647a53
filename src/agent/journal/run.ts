import { isDeepStrictEqual } from 'node:util';
import { isTerminal } from '../../protocol/task-state.ts';
import type { Artifact, Message, StreamResponse } from '../../protocol/types.ts';
import type { TaskReads, Turn } from '../../runtime/driver.ts';
import type { Memo } from '../../store/task-store.ts';
import { Activities } from './activities.ts';
import { TurnMemory } from './journal.ts';

/** One run of an agent's code, from the top, in one turn. */
export class AgentRun {
  readonly turn: Turn;
  readonly store: TaskReads;
  readonly activities = new Activities();
  /** Sends what looked like an earlier turn's output, if this turn ends without coming to that turn's question. */
  readonly ifDiverged: (() => void)[] = [];
  /** Work handed to other agents that has not come back. It is canceled if the task ends first. */
  readonly delegations = new Set<{ cancel(): Promise<void>; suspendWait(): void }>();
  /** The task has ended, and the run only replays its record. */
  unwinding = false;
  history: Message[];
  memory = new TurnMemory([]);
  /** Set once the run has asked or begun to sleep, and only waits for its steps and streams. */
  pausing = false;
  /** What it pauses for. A question comes first, and a sleep is taken up again after the answer. */
  question: { status(): StreamResponse; memo: Memo } | undefined;
  wakeAt: number | undefined;
  #artifacts: Promise<Artifact[]> | undefined;

  constructor(turn: Turn, store: TaskReads, onDone: () => void) {
    this.turn = turn;
    this.store = store;
    this.history = turn.opening ? [turn.opening] : [];
    turn.onMessages = (count, latest) => (latest ? this.#addMessage(latest) : this.#readMessages(count));
    turn.onDone = () => {
      onDone();
      if (this.delegations.size > 0) void this.#cancelDelegations();
    };
  }

  /** Reads what earlier turns left. Messages that arrive meanwhile come after it. */
  async load(): Promise<void> {
    const { store, turn } = this;
    const [found, memos] = await turn.withRetry(() =>
      Promise.all([store.read(turn.id, { artifacts: false }), store.memos(turn.id)]),
    );
    const heard = this.history;
    this.history = found?.task.history ?? [];
    for (const message of heard) this.#addMessage(message);
    this.memory = new TurnMemory(memos);
  }

  /** What earlier turns produced. It is read once, and only if it is needed. */
  storedArtifacts(): Promise<Artifact[]> {
    const read = () => this.store.read(this.turn.id, { artifacts: true, historyLength: 0 });
    this.#artifacts ??= this.turn.withRetry(read).then((found) => found?.task.artifacts ?? []);
    return this.#artifacts;
  }

  /** A question or a result need not wait for other agents. A sleep does, or the task would sleep through their answers. */
  leaveDelegations(): void {
    for (const delegation of this.delegations) delegation.suspendWait();
  }

  /** Steps under way must be recorded first, or the next turn would run them again. */
  pause(): void {
    if (this.pausing) return;
    this.pausing = true;
    void this.activities.idle().then(() => {
      if (this.question) return this.end(this.question.status(), this.question.memo);
      // With no time to wake at, `run` has returned without waiting for the sleep.
      this.pausing = this.wakeAt !== undefined;
      if (this.wakeAt === undefined) return undefined;
      this.sendDiverged();
      return this.turn.endUntil(Math.max(0, this.wakeAt - Date.now()), this.turn.input);
    });
  }

  end(status: StreamResponse, memo?: Memo): Promise<void> {
    this.sendDiverged();
    if (memo && !this.turn.over) this.turn.writer.remember(memo);
    return this.turn.end(status);
  }

  sendDiverged(): void {
    if (!this.turn.over && this.memory.owesAnswers) for (const send of this.ifDiverged) send();
  }

  /** A poll may have brought the message first. */
  #addMessage(message: Message): void {
    const isIt = (known: Message) =>
      known.messageId === message.messageId && isDeepStrictEqual(known, message);
    if (!this.history.some(isIt)) this.history.push(message);
  }

  /** Changes the list in place, since the agent holds it. */
  async #readMessages(count: number): Promise<void> {
    if (count === 0 || count < this.history.filter(({ role }) => role === 'ROLE_USER').length) return;
    const stored = (await this.store.read(this.turn.id, { artifacts: false }))?.task.history ?? [];
    if (stored.length >= this.history.length) Object.assign(this.history, stored);
  }

  /** Only the store knows whether the task has ended, or has passed to another turn. */
  async #cancelDelegations(): Promise<void> {
    this.leaveDelegations();
    const open = [...this.delegations];
    this.delegations.clear();
    try {
      const head = await this.store.head(this.turn.id);
      if (head && isTerminal(head.state)) for (const delegation of open) void delegation.cancel();
    } catch (err) {
      this.turn.log.warn({ err, taskId: this.turn.id }, 'could not tell whether to cancel a delegated task');
    }
  }
}

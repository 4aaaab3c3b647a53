import { sendRequest } from '../../../client/send-request.ts';
import { isQuestionNotOpen, questionIdOf } from '../../../protocol/questions.ts';
import { TaskFold } from '../../../protocol/task-fold.ts';
import { isInterrupted, isSettled, isTerminal, statusOf } from '../../../protocol/task-state.ts';
import type { Message, Part, StreamResponse, Task, TaskState } from '../../../protocol/types.ts';
import type { ReceivedEvent } from '../content/events.tsx';
import type { Agent } from '../server.ts';
import { Model } from '../ui/model.ts';

export type Entry =
  | { kind: 'message'; message: Message; state?: TaskState }
  | { kind: 'artifact'; fold: TaskFold; artifactId: string }
  | { kind: 'end'; taskId: string; state: TaskState }
  | { kind: 'error'; error: unknown };

/** The conversation with one agent. It continues while another view is shown. */
export class Conversation extends Model {
  readonly agent: Agent;
  /** Every task that this page has seen, by id, including those of earlier conversations. */
  readonly tasks = new Map<string, { fold: TaskFold; events: ReceivedEvent[] }>();
  entries: Entry[] = [];
  events: ReceivedEvent[] = [];
  /** Whether the page is waiting for the agent. */
  busy = false;
  /** What is typed and not yet sent. */
  draft = '';
  #contextId: string | undefined;
  #fold: TaskFold | undefined;
  #shown = new Set<string>();
  #reading = new AbortController();

  constructor(agent: Agent) {
    super();
    this.agent = agent;
  }

  /** The unfinished task, which the next message goes to. */
  get openTask(): Task | undefined {
    return this.#fold && !isTerminal(this.#fold.status.state) ? this.#fold.task : undefined;
  }

  /** Resolves to whether the agent accepted the message. */
  send(parts: Part[], skill: string | undefined): Promise<boolean> {
    const { openTask } = this;
    const taskId = openTask?.id;
    const { message } = sendRequest(parts, {
      taskId,
      inReplyTo: openTask && questionIdOf(openTask.status),
      contextId: this.#contextId,
      skill: taskId ? undefined : skill,
    });
    if (!taskId) this.#fold = undefined;
    this.events.push({ event: { message }, sent: true });
    this.#showMessage(message);
    return this.#read((signal) => this.agent.client.stream(message, { signal }));
  }

  async cancel(): Promise<void> {
    const { openTask } = this;
    if (!openTask) return this.#stopReading();
    const { entries } = this;
    try {
      const task = await this.agent.client.cancelTask(openTask.id);
      if (this.openTask?.id === task.id) this.#apply({ task });
      if (entries === this.entries && !this.openTask) this.#stopReading();
    } catch (error) {
      if (entries === this.entries) await this.#fail(error);
    }
  }

  /** Starts a new conversation. An unfinished task keeps running. */
  reset(): void {
    this.#stopReading();
    this.entries = [];
    this.events = [];
    this.#shown = new Set();
    this.#fold = undefined;
    this.#contextId = undefined;
  }

  /** Continues a task that was started elsewhere, or whose stream was lost. */
  resume(task: Task): void {
    if (this.#fold?.task.id !== task.id) this.reset();
    const { client } = this.agent;
    void this.#read(async function* (signal) {
      const now = await client.getTask(task.id, { signal });
      yield { task: now };
      if (!isSettled(now.status.state)) yield* client.subscribe(task.id, { signal });
    });
  }

  /** Shows the error and reloads the task. If it has finished or asks something else, the next message must know. */
  async #fail(error: unknown): Promise<void> {
    this.entries.push({ kind: 'error', error });
    this.changed();
    const task = this.openTask && (await this.agent.client.getTask(this.openTask.id).catch(() => undefined));
    if (!task || task.id !== this.openTask?.id) return;
    if (isTerminal(task.status.state) || isQuestionNotOpen(error)) this.#apply({ task });
  }

  #stopReading(): void {
    this.#reading.abort();
    this.busy = false;
    this.changed();
  }

  async #read(open: (signal: AbortSignal) => AsyncIterable<StreamResponse>): Promise<boolean> {
    this.#stopReading();
    this.#reading = new AbortController();
    const { signal } = this.#reading;
    this.busy = true;
    let received = false;
    try {
      for await (const event of open(signal)) {
        if (signal.aborted) break;
        // The first snapshot may be from before the agent received the answer.
        const state = received || !event.task ? statusOf(event)?.state : undefined;
        if (state !== undefined) this.busy = !isInterrupted(state);
        received = true;
        this.#apply(event);
      }
    } catch (error) {
      if (!signal.aborted) await this.#fail(error);
    }
    if (signal.aborted) return true;
    this.#stopReading();
    return received;
  }

  #apply(event: StreamResponse): void {
    const seen = { event, at: Date.now() };
    const update = event.statusUpdate ?? event.artifactUpdate;
    const id = event.task?.id ?? update?.taskId;
    this.events.push(seen);
    this.#contextId = (event.task ?? event.message ?? update)?.contextId ?? this.#contextId;
    this.changed();
    if (event.message) this.#showMessage(event.message);
    if (id === undefined) return;

    const known = this.tasks.get(id) ?? {
      fold: new TaskFold({ id, status: { state: 'TASK_STATE_WORKING' } }),
      events: [],
    };
    const { fold } = known;
    this.tasks.set(id, known);
    this.#fold = fold;
    known.events.push(seen);
    fold.apply(event);

    const status = statusOf(event);
    for (const message of event.task?.history ?? [])
      if (message.messageId !== status?.message?.messageId) this.#showMessage(message);
    for (const { artifactId } of event.artifactUpdate
      ? [event.artifactUpdate.artifact]
      : (event.task?.artifacts ?? []))
      this.#show(['artifact', id, artifactId], { kind: 'artifact', fold, artifactId });
    if (status?.message) this.#showMessage(status.message, status.state);
    if (status && isTerminal(status.state))
      this.#show(['end', id], { kind: 'end', taskId: id, state: status.state });
  }

  /** Some agents give every message the same id, so what a message says counts too. */
  #showMessage(message: Message, state?: TaskState): void {
    const { role, messageId, parts } = message;
    this.#show([role, messageId, role === 'ROLE_AGENT' && parts], { kind: 'message', message, state });
  }

  /** Adds each entry only once, since snapshots repeat earlier events. */
  #show(identity: unknown[], entry: Entry): void {
    const key = JSON.stringify(identity);
    if (!this.#shown.has(key)) this.entries.push(entry);
    this.#shown.add(key);
  }
}

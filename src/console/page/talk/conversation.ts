import { hasReason, isRetryable } from '../../../protocol/errors.ts';
import { isTerminal } from '../../../protocol/task-state.ts';
import type { Message, StreamResponse, Task } from '../../../protocol/types.ts';
import type { Agent } from '../agent.ts';
import { ObservedTask } from '../records/observed-task.ts';
import type { TaskRecord } from '../records/task-record.ts';
import { mayPass } from '../server.ts';
import { waitForNextPoll } from '../ui/hooks.ts';
import { Model } from '../ui/model.ts';

const LIST_MS = 5000;
const PAGE_SIZE = 25;

export interface DirectReply {
  contextId: string | undefined;
  /** The id of the task that came before it. */
  after: string | undefined;
  messages: [sent: Message, reply: Message];
}

/** What the conversations with one agent share. */
interface Shared {
  agent: Agent;
  records: Map<string, TaskRecord>;
  replies: DirectReply[];
  recordOf(id: string): TaskRecord;
}

const hasMessage = (task: Task | undefined, { messageId }: Message) =>
  task?.history?.some((one) => one.messageId === messageId && one.role === 'ROLE_USER') ?? false;

async function* startingWith(first: StreamResponse[], rest?: AsyncIterator<StreamResponse>) {
  yield* first;
  if (rest) yield* { [Symbol.asyncIterator]: () => rest };
}

/** The tasks of one context. The agent says which they are, and each task's record says what happened in it. */
export class Conversation extends Model {
  contextId: string | undefined;
  /** Why the tasks could not be listed. */
  error: unknown;
  isLoaded = false;
  /** Set if the context has tasks from before those that are shown. */
  earlierToken: string | undefined;
  readonly #shared: Shared;
  readonly #records = new Set<TaskRecord>();
  /** Aborts when the conversation goes out of view. */
  #inView: AbortSignal | undefined;

  constructor(shared: Shared, contextId?: string) {
    super();
    this.#shared = shared;
    this.contextId = contextId;
  }

  /** Oldest first. */
  get records(): TaskRecord[] {
    const startOf = ({ startedAt }: TaskRecord) => startedAt ?? Number.MAX_VALUE;
    return [...this.#records].sort((a, b) => startOf(a) - startOf(b));
  }

  get replies(): DirectReply[] {
    return this.#shared.replies.filter(({ contextId }) => contextId === this.contextId);
  }

  /** The task that the next message goes to: the one with this id or else the latest, if it is unfinished. */
  openTask(preferredId: string | undefined): Task | undefined {
    const { records } = this;
    return [records.find(({ id }) => id === preferredId), records.at(-1)].find(
      (record) => record?.task && !record.isFinal && !isTerminal(record.task.status.state),
    )?.task;
  }

  /** Until this holds, `openTask` may miss a task that waits, and an answer would start a new one. */
  knowsOpenTask(preferredId: string | undefined): boolean {
    const { records } = this;
    const isListed = this.isLoaded || this.contextId === undefined;
    const hasPreferred = preferredId === undefined || records.some(({ id }) => id === preferredId);
    return isListed && hasPreferred && records.every(({ isLoaded }) => isLoaded);
  }

  has(message: Message): boolean {
    return this.records.some(({ task }) => hasMessage(task, message));
  }

  /** Keeps the conversation up to date, with what other clients add to it too. */
  async follow(signal: AbortSignal, taskId: string | undefined): Promise<void> {
    this.#inView = signal;
    for (const record of this.#records) void record.follow(signal);
    for (const record of this.#shared.records.values())
      if (this.contextId !== undefined && record.task?.contextId === this.contextId) this.#include(record);
    if (taskId !== undefined) this.#include(this.#shared.recordOf(taskId));
    while (!signal.aborted && (await this.list())) await waitForNextPoll(LIST_MS, signal).catch(() => {});
  }

  /** Resolves to whether it is worth asking again. */
  async list(pageToken?: string): Promise<boolean> {
    const { contextId } = this;
    const { agent } = this.#shared;
    try {
      const query = { contextId, pageToken, pageSize: PAGE_SIZE, historyLength: 0 };
      const page = contextId === undefined ? undefined : await agent.client.listTasks(query);
      const tasks = page?.tasks.filter((task) => task.contextId === contextId).reverse() ?? [];
      const records = tasks.map(({ id }) => this.#shared.recordOf(id));
      await Promise.all(records.map((record) => record.task ?? record.refresh()));
      for (const record of records) this.#include(record);
      if (pageToken || !this.isLoaded) this.earlierToken = page?.nextPageToken || undefined;
      this.error = undefined;
      return true;
    } catch (error) {
      // Not every agent lists tasks, and the rules may forbid it.
      const willPass = mayPass(error);
      this.error = willPass ? error : undefined;
      return willPass;
    } finally {
      this.isLoaded ||= this.error === undefined;
      this.changed();
    }
  }

  /** Resolves once the agent has taken the message and the conversation shows it. */
  async send(
    message: Message,
    { isRepeat, signal }: { isRepeat: boolean; signal: AbortSignal },
  ): Promise<void> {
    const { agent, replies } = this.#shared;
    const reached = isRepeat ? await this.#findTaskWith(message, signal) : undefined;
    if (reached) return this.#join({ task: reached }, message);
    const events = agent.client.stream(message, { signal })[Symbol.asyncIterator]();
    const first: StreamResponse = await events.next().then(
      ({ value }) => value,
      async (error) => {
        // The task may have finished, or may ask something else.
        if (message.taskId !== undefined) await this.#shared.recordOf(message.taskId).refresh();
        throw error;
      },
    );
    if (!first.message) return this.#join(first, message, events);
    this.contextId ??= first.message.contextId;
    replies.push({
      contextId: this.contextId,
      after: this.records.at(-1)?.id,
      messages: [message, first.message],
    });
    this.changed();
  }

  async cancel(taskId: string): Promise<void> {
    const record = this.#shared.recordOf(taskId);
    const task = await this.#shared.agent.client.cancelTask(taskId).finally(() => record.refresh());
    await record.listen(startingWith([{ task }]));
  }

  /** Not every agent knows a repeated message by its id, so the page looks for it first. */
  async #findTaskWith(message: Message, signal: AbortSignal): Promise<Task | undefined> {
    const { client } = this.#shared.agent;
    const { taskId, contextId } = message;
    const reading = taskId
      ? client.getTask(taskId, { signal }).then((task) => [task])
      : client
          .listTasks({ contextId, pageSize: PAGE_SIZE, historyLength: 100, signal })
          .then(({ tasks }) => tasks);
    const tasks = await reading.catch((error) => (isRetryable(error) ? Promise.reject(error) : []));
    return tasks.find((task) => hasMessage(task, message));
  }

  async #join(first: StreamResponse, sent: Message, rest?: AsyncIterator<StreamResponse>): Promise<void> {
    const { agent, records } = this.#shared;
    const update = first.statusUpdate ?? first.artifactUpdate;
    const id = first.task?.id ?? update?.taskId ?? '';
    let record = this.#shared.recordOf(id);
    if (!(record instanceof ObservedTask)) await record.refresh();
    // The rules may let a caller send, and not read the log.
    if (hasReason(record.error, 'PERMISSION_DENIED')) {
      this.#records.delete(record);
      record = new ObservedTask(agent.client, id, record.events);
      records.set(id, record);
    }
    // If the stream is lost, the record's own reads go on, and say why they fail.
    record
      .listen(startingWith(hasMessage(first.task, sent) ? [first] : [{ message: sent }, first], rest))
      .catch(() => {});
    this.contextId ??= (first.task ?? update)?.contextId;
    this.#include(record);
  }

  #include(record: TaskRecord): void {
    if (this.#records.has(record)) return;
    this.#records.add(record);
    record.subscribe(() => this.changed());
    if (this.#inView) void record.follow(this.#inView);
    this.changed();
  }
}

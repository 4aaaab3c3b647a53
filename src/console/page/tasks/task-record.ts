import { hasReason } from '../../../protocol/errors.ts';
import { TaskFold } from '../../../protocol/task-fold.ts';
import { isTerminal } from '../../../protocol/task-state.ts';
import type { Task } from '../../../protocol/types.ts';
import type { TaskLogPage, Timing } from '../../api/types.ts';
import type { ReceivedEvent } from '../content/events.tsx';
import { API, type Server } from '../server.ts';
import type { Conversation } from '../talk/conversation.ts';
import { waitForNextPoll } from '../ui/hooks.ts';
import { Model } from '../ui/model.ts';

const POLL_MS = 1000;

/** Everything that is known about one task. It is updated until the task finishes. */
export class TaskRecord extends Model {
  readonly events: ReceivedEvent[] = [];
  marks: Timing[] = [];
  owner: TaskLogPage['owner'] | undefined;
  /** The server's current time, if it is known. */
  now: number | undefined;
  error: unknown;
  readonly #id: string;
  #fold: TaskFold | undefined;

  constructor(id: string) {
    super();
    this.#id = id;
  }

  get task(): Task | undefined {
    return this.#fold?.task;
  }

  /** Reads the task's whole log from a Tasuki server. */
  readLog(server: Server, signal: AbortSignal): Promise<void> {
    return this.#poll(signal, async () => {
      for (let more = true; more; ) {
        const query = { id: this.#id, after: this.events.length };
        const page = await server.get<TaskLogPage>(`${API}/task-log`, query, signal);
        for (const event of page.events) this.#add({ event });
        ({ more, marks: this.marks, owner: this.owner, now: this.now } = page);
      }
    });
  }

  /** Follows the task over plain A2A, which gives only its current state. Earlier events are those that this page saw. */
  watch({ tasks, agent: { client } }: Conversation, signal: AbortSignal): Promise<void> {
    for (const seen of tasks.get(this.#id)?.events ?? []) this.#add(seen);
    return this.#poll(signal, async () => {
      this.#add({ event: { task: await client.getTask(this.#id, { signal }) } });
      this.error = undefined;
      if (this.#isFinished) return;
      for await (const event of client.subscribe(this.#id, { signal })) this.#add({ event, at: Date.now() });
      // The agent has closed the stream of a task that waits.
      await waitForNextPoll(4 * POLL_MS, signal);
    });
  }

  get #isFinished(): boolean {
    return this.#fold !== undefined && isTerminal(this.#fold.status.state);
  }

  async #poll(signal: AbortSignal, load: () => Promise<void>): Promise<void> {
    while (!signal.aborted) {
      this.error = await load().catch((error) => error);
      this.changed();
      if (this.#isFinished || hasReason(this.error, 'TASK_NOT_FOUND')) return;
      await waitForNextPoll(POLL_MS * (this.error ? 5 : 1), signal).catch(() => {});
    }
  }

  #add(seen: ReceivedEvent): void {
    const { event } = seen;
    if (event.task && JSON.stringify(event) === JSON.stringify(this.events.at(-1)?.event)) return;
    this.events.push(seen);
    this.#fold ??= new TaskFold({ id: this.#id, status: { state: 'TASK_STATE_WORKING' } });
    this.#fold.apply(event);
    this.changed();
  }
}

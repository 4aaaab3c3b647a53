import { A2AError } from '../../../protocol/errors.ts';
import { TaskFold } from '../../../protocol/task-fold.ts';
import { isTerminal } from '../../../protocol/task-state.ts';
import type { Task } from '../../../protocol/types.ts';
import type { Mark, TaskLogPage } from '../../api/types.ts';
import type { SeenEvent } from '../content/events.tsx';
import { API, type Server } from '../server.ts';
import type { Conversation } from '../talk/conversation.ts';
import { nextLook } from '../ui/hooks.ts';
import { Model } from '../ui/model.ts';

const LOOK_EVERY_MS = 1000;

/** Everything that is known of one task, kept up until the task is finished. */
export class TaskRecord extends Model {
  readonly events: SeenEvent[] = [];
  marks: Mark[] = [];
  owner: TaskLogPage['owner'] | undefined;
  /** By the clock that the task's times are from, if that is known. */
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

  /** From a Tasuki server's log, which has the whole past. */
  readLog(server: Server, signal: AbortSignal): Promise<void> {
    return this.#keepUp(signal, async () => {
      for (let more = true; more; ) {
        const query = { id: this.#id, after: this.events.length };
        const page = await server.get<TaskLogPage>(`${API}/task-log`, query, signal);
        for (const event of page.events) this.#add({ event });
        ({ more, marks: this.marks, owner: this.owner, now: this.now } = page);
      }
    });
  }

  /** By plain A2A, which has only the present. The past is what this page saw of it. */
  watch({ tasks, agent: { client } }: Conversation, signal: AbortSignal): Promise<void> {
    for (const seen of tasks.get(this.#id)?.events ?? []) this.#add(seen);
    return this.#keepUp(signal, async () => {
      this.#add({ event: { task: await client.getTask(this.#id, { signal }) } });
      this.error = undefined;
      if (this.#isOver) return;
      for await (const event of client.subscribe(this.#id, { signal })) this.#add({ event, at: Date.now() });
      // The agent has closed the stream of a task that waits.
      await nextLook(4 * LOOK_EVERY_MS, signal);
    });
  }

  get #isOver(): boolean {
    return this.#fold !== undefined && isTerminal(this.#fold.status.state);
  }

  async #keepUp(signal: AbortSignal, look: () => Promise<void>): Promise<void> {
    while (!signal.aborted) {
      this.error = await look().catch((error) => error);
      this.changed();
      if (this.#isOver || (this.error instanceof A2AError && this.error.reason === 'TASK_NOT_FOUND')) return;
      await nextLook(LOOK_EVERY_MS * (this.error ? 5 : 1), signal).catch(() => {});
    }
  }

  #add(seen: SeenEvent): void {
    const { event } = seen;
    if (event.task && JSON.stringify(event) === JSON.stringify(this.events.at(-1)?.event)) return;
    this.events.push(seen);
    this.#fold ??= new TaskFold({ id: this.#id, status: { state: 'TASK_STATE_WORKING' } });
    this.#fold.apply(event);
    this.changed();
  }
}

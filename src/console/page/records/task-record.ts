import { hasReason } from '../../../protocol/errors.ts';
import { firstTask, TaskFold } from '../../../protocol/task-fold.ts';
import { isTerminal, statusOf } from '../../../protocol/task-state.ts';
import type { StreamResponse, Task } from '../../../protocol/types.ts';
import type { TaskDetails, TaskLogPage } from '../../api/types.ts';
import { markAsAppended } from '../content/chunks.ts';
import type { ReceivedEvent } from '../content/events.tsx';
import { mayPass } from '../server.ts';
import { timeOf } from '../ui/format.ts';
import { waitForNextPoll } from '../ui/hooks.ts';
import { Model } from '../ui/model.ts';

/** A task's events, which are all that the page shows of it. */
export abstract class TaskRecord extends Model {
  readonly id: string;
  readonly events: ReceivedEvent[] = [];
  /** Why the last read failed. */
  error: unknown;
  owner: TaskLogPage['owner'] | undefined;
  details: TaskDetails | undefined;
  /** The server's time at the last read, if it is known. */
  now: number | undefined;
  protected fold: TaskFold | undefined;
  #reading: Promise<void> | undefined;
  #isStale = false;
  #wasRead = false;

  constructor(id: string) {
    super();
    this.id = id;
  }

  protected abstract get pollMs(): number;
  protected abstract read(): Promise<void>;
  /** Takes the events of a send's stream, after the message that was sent. It rejects as the stream does. */
  abstract listen(events: AsyncIterable<StreamResponse>): Promise<void>;

  get task(): Task | undefined {
    return this.fold?.task;
  }

  get startedAt(): number | undefined {
    const [first] = this.events;
    return first && (timeOf(statusOf(first.event)?.timestamp) ?? first.at);
  }

  /** Whether the task's state is known, or the server has refused to tell it. */
  get isLoaded(): boolean {
    return this.#wasRead;
  }

  /** Whether nothing more can be learned. */
  get isFinal(): boolean {
    if (this.error) return hasReason(this.error, 'TASK_NOT_FOUND');
    return this.fold !== undefined && isTerminal(this.fold.status.state);
  }

  /** Resolves once a read that began after this call has ended. It never rejects. */
  refresh(): Promise<void> {
    this.#isStale = true;
    this.#reading ??= this.#readWhileStale();
    return this.#reading;
  }

  /** Keeps the record up to date until it is final. */
  async follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && !this.isFinal) {
      await this.refresh();
      await waitForNextPoll(this.error ? 2000 : this.pollMs, signal).catch(() => {});
    }
  }

  protected add(seen: ReceivedEvent): void {
    const { event } = seen;
    if (event.artifactUpdate?.append) markAsAppended(event.artifactUpdate.artifact.parts);
    this.events.push(seen);
    this.fold ??= new TaskFold({ ...firstTask(event), id: this.id });
    this.fold.apply(event);
    this.changed();
  }

  async #readWhileStale(): Promise<void> {
    while (this.#isStale) {
      this.#isStale = false;
      this.error = await this.read().catch((error) => error);
      this.#wasRead ||= !mayPass(this.error);
      this.changed();
    }
    this.#reading = undefined;
  }
}

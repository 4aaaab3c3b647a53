import type { AgentClient } from '../../../client/agent-client.ts';
import { A2AError, hasReason } from '../../../protocol/errors.ts';
import { missedUpdates } from '../../../protocol/missed-updates.ts';
import type { StreamResponse, Task } from '../../../protocol/types.ts';
import type { ReceivedEvent } from '../content/events.tsx';
import { TaskRecord } from './task-record.ts';

const TIMEOUT_MS = 10_000;

/** A task that is followed over plain A2A, which gives only its present state. Its events are those that this tab saw. */
export class ObservedTask extends TaskRecord {
  readonly #client: AgentClient;
  /** Only the latest stream counts. It begins with a snapshot, and an earlier one would repeat its chunks. */
  #stream: object | undefined;

  constructor(client: AgentClient, id: string, seen: ReceivedEvent[] = []) {
    super(id);
    this.#client = client;
    for (const one of seen) this.add(one);
  }

  protected get pollMs(): number {
    return 2000;
  }

  /** A stream begins with the whole task, so no read is needed. */
  override get isLoaded(): boolean {
    return this.fold !== undefined || super.isLoaded;
  }

  async listen(events: AsyncIterable<StreamResponse>): Promise<void> {
    this.#stream = events;
    try {
      for await (const event of events) {
        if (this.#stream !== events) return;
        this.add({ event, at: Date.now() });
      }
    } finally {
      if (this.#stream === events) this.#stream = undefined;
    }
  }

  /** While a stream is open this only shows that the agent is there, since the snapshot could be older than the stream. */
  protected async read(): Promise<void> {
    const known = this.events.length;
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    try {
      const task = await this.#client.getTask(this.id, { signal });
      if (!this.#stream && known === this.events.length && this.#isNews(task))
        this.add({ event: { task }, at: Date.now() });
    } catch (error) {
      if (signal.aborted) throw new A2AError('TIMEOUT', 'The agent does not answer');
      // An agent may let a caller send, and not read.
      if (!this.fold || !hasReason(error, 'PERMISSION_DENIED', 'METHOD_NOT_FOUND')) throw error;
    }
  }

  #isNews(task: Task): boolean {
    if (!this.fold) return true;
    const seen = new Set(this.fold.task.history?.map(({ messageId }) => messageId));
    const hasNewMessage = task.history?.some(({ messageId }) => !seen.has(messageId));
    return hasNewMessage || missedUpdates(this.fold, task).length > 0;
  }
}

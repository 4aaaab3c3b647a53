import type { StreamResponse } from '../../../protocol/types.ts';
import type { TaskLogPage } from '../../api/types.ts';
import { API, type Server } from '../server.ts';
import { TaskRecord } from './task-record.ts';

/** A task on the page's own server. Its events are those of the log, whichever client or replica wrote them. */
export class LoggedTask extends TaskRecord {
  readonly #server: Server;
  readonly #withDetails: boolean;

  constructor(server: Server, id: string, { details = false } = {}) {
    super(id);
    this.#server = server;
    this.#withDetails = details;
  }

  protected get pollMs(): number {
    return this.task?.status.state === 'TASK_STATE_WORKING' && !this.#withDetails ? 500 : 1000;
  }

  /** A stream only says that the log has grown. */
  async listen(events: AsyncIterable<StreamResponse>): Promise<void> {
    for await (const _event of events) void this.refresh();
  }

  protected async read(): Promise<void> {
    for (let more = true; more; ) {
      const query = { id: this.id, after: this.events.length, details: this.#withDetails };
      const page = await this.#server.get<TaskLogPage>(`${API}/task-log`, query);
      for (const event of page.events) this.add({ event });
      ({ more, owner: this.owner, now: this.now } = page);
      this.details = page.details ?? this.details;
    }
  }
}

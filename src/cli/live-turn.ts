import { randomUUID } from 'node:crypto';
import type { AgentClient } from '../client/agent-client.ts';
import type { LiveOptions, LiveSession } from '../client/live/live-session.ts';
import { isFromBeforeAnswer } from '../client/lost-answer.ts';
import type { TaskStream } from '../client/task-follower.ts';
import { hasReason } from '../protocol/errors.ts';
import { endsSendStream } from '../protocol/task-state.ts';
import type { Part, StreamResponse, Task } from '../protocol/types.ts';
import { reportFailure } from './exit.ts';

/** The events that follow a message, until the task is finished or asks. Lines can be sent to the task meanwhile. */
export class LiveTurn implements TaskStream {
  /** The lines that the task would not take, as when it has finished. */
  readonly tooLate: string[] = [];
  readonly #session: LiveSession;
  readonly #ownIds = new Set<string>();
  readonly #sends: Promise<void>[] = [];
  readonly #firstId = randomUUID();
  readonly #first: Promise<void>;
  #isOpen = true;

  constructor(agent: AgentClient, parts: Part[], options: LiveOptions) {
    this.#session = agent.live(options);
    this.#first = this.#send(parts, this.#firstId);
  }

  get task(): Task | undefined {
    return this.#session.task;
  }

  isOwn({ messageUpdate }: StreamResponse): boolean {
    return this.#ownIds.has(messageUpdate?.message.messageId ?? '');
  }

  /** Returns false once the turn is over. */
  add(text: string): boolean {
    if (!this.#isOpen) return false;
    const sent = this.#send([{ text }], randomUUID()).catch((error) => {
      if (hasReason(error, 'UNSUPPORTED_OPERATION')) this.tooLate.push(text);
      else reportFailure(error);
    });
    this.#sends.push(sent);
    return true;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<StreamResponse> {
    try {
      await this.#first;
      for await (const event of this.#session) {
        const status = (event.task ?? event.statusUpdate)?.status;
        const isStale = event.task !== undefined && isFromBeforeAnswer(event.task, this.#firstId);
        this.#isOpen = !event.message && !(status && endsSendStream(status) && !isStale);
        yield event;
        if (this.#isOpen) continue;
        // Leaving the session would reject the lines that are on their way, stored or not.
        await Promise.all(this.#sends);
        return;
      }
    } finally {
      this.#isOpen = false;
      this.#session.close();
      await Promise.all(this.#sends);
    }
  }

  #send(parts: Part[], messageId: string): Promise<void> {
    this.#ownIds.add(messageId);
    return this.#session.send(parts, { messageId });
  }
}

import type { Agent } from '../agent.ts';
import type { ReceivedEvent } from '../content/events.tsx';
import { LoggedTask } from '../records/logged-task.ts';
import { ObservedTask } from '../records/observed-task.ts';
import type { TaskRecord } from '../records/task-record.ts';
import type { TabMemory } from '../tab-memory.ts';
import { Conversation, type DirectReply } from './conversation.ts';
import { Draft } from './draft.ts';

/** The conversations with one agent, and the one draft that they share. They go on while another view is shown. */
export class Talks {
  readonly agent: Agent;
  readonly draft: Draft;
  /** Every task that this tab has talked about, by id. */
  readonly records = new Map<string, TaskRecord>();
  /** An agent keeps nothing of a reply that began no task. */
  readonly replies: DirectReply[];
  readonly #conversations = new Map<string, Conversation>();
  /** The conversation at the address that names none. */
  #fresh = new Conversation(this);

  constructor(agent: Agent, memory: TabMemory) {
    const { path } = agent.entry;
    this.agent = agent;
    this.draft = new Draft(memory, `draft ${path}`);
    this.replies = memory.keep(`replies ${path}`, () => this.replies) ?? [];
    for (const [id, events] of memory.keep(`tasks ${path}`, () => this.#observed()) ?? [])
      this.records.set(id, new ObservedTask(agent.client, id, events));
  }

  recordOf(id: string): TaskRecord {
    const { isRemote, client, server } = this.agent;
    const record =
      this.records.get(id) ?? (isRemote ? new ObservedTask(client, id) : new LoggedTask(server, id));
    this.records.set(id, record);
    return record;
  }

  conversationAt(contextId: string | undefined): Conversation {
    if (contextId === undefined) return this.#fresh;
    if (this.#fresh.contextId === contextId) this.startNew();
    const conversation = this.#conversations.get(contextId) ?? new Conversation(this, contextId);
    this.#conversations.set(contextId, conversation);
    return conversation;
  }

  startNew(): void {
    const { contextId } = this.#fresh;
    if (contextId !== undefined) this.#conversations.set(contextId, this.#fresh);
    this.#fresh = new Conversation(this);
  }

  #observed(): [id: string, events: ReceivedEvent[]][] {
    return [...this.records].flatMap(([id, record]) =>
      record instanceof ObservedTask ? [[id, record.events]] : [],
    );
  }
}

import { createHash } from 'node:crypto';
import { textOf } from '../protocol/parts.ts';
import type { Caller } from '../protocol/service.ts';
import type { Message, Metadata, Task } from '../protocol/types.ts';
import type { Scope, TaskHead, TaskStore } from '../store/task-store.ts';
import type { TraceHeaders } from '../support/trace.ts';
import type { AgentRequest } from './types.ts';

/** What a turn knows of the request that began it. Stored with the lease, for whoever takes the turn over. */
export interface TurnInput {
  caller: Caller;
  tenant?: string;
  extensions: readonly string[];
  acceptedOutputModes?: string[];
  metadata?: Metadata;
  trace?: TraceHeaders;
  /** If an answer began the turn: it is the first message in the log after this number. */
  answerAfter?: number;
}

export interface RequestFacts extends TurnInput {
  store: TaskStore;
  scope: Scope;
  message: Message;
  contextId: string;
  skill: string | undefined;
  /** Absent in `reply`. */
  taskId?: string;
}

export function isInScope(head: TaskHead, scope: Scope): boolean {
  return head.agent === scope.agent && head.owner === scope.owner;
}

export class RequestView implements AgentRequest {
  readonly text: string;
  readonly message: Message;
  readonly caller: Caller;
  readonly tenant: string | undefined;
  readonly extensions: readonly string[];
  readonly skill: string | undefined;
  readonly contextId: string;
  readonly acceptedOutputModes: readonly string[];
  readonly metadata: Metadata;
  readonly #facts: RequestFacts;
  readonly #lifetime: { readonly signal: AbortSignal };

  constructor(facts: RequestFacts, lifetime: { readonly signal: AbortSignal }) {
    this.text = textOf(facts.message);
    this.message = facts.message;
    this.caller = facts.caller;
    this.tenant = facts.tenant;
    this.extensions = facts.extensions;
    this.skill = facts.skill;
    this.contextId = facts.contextId;
    this.acceptedOutputModes = facts.acceptedOutputModes ?? [];
    this.metadata = facts.metadata ?? {};
    this.#facts = facts;
    this.#lifetime = lifetime;
  }

  get signal(): AbortSignal {
    return this.#lifetime.signal;
  }

  get conversationKey(): string {
    const { scope, contextId } = this.#facts;
    return createHash('sha256')
      .update(JSON.stringify([scope.agent, scope.owner, contextId]))
      .digest('hex');
  }

  readonly earlierTasks = async ({ limit = 100 } = {}): Promise<Task[]> => {
    const { store, scope, contextId, taskId } = this.#facts;
    const query = { ...scope, contextId, createdBefore: taskId, artifacts: true };
    const { tasks } = await store.list({ ...query, limit, maxBytes: Number.POSITIVE_INFINITY });
    return tasks.sort((a, b) => (a.id < b.id ? -1 : 1));
  };

  readonly referencedTasks = async (): Promise<Task[]> => {
    const { store, scope, message } = this.#facts;
    const tasks: Task[] = [];
    for (const id of new Set(message.referenceTaskIds)) {
      const found = await store.read(id, { artifacts: true });
      if (found && isInScope(found.head, scope)) tasks.push(found.task);
    }
    return tasks;
  };
}

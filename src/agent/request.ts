import type { FileReader } from '../files/reader.ts';
import { textOf } from '../protocol/parts.ts';
import type { Caller } from '../protocol/service.ts';
import type { Message, Metadata, Task } from '../protocol/types.ts';
import type { TaskReads, TurnInput } from '../runtime/driver.ts';
import type { Retry } from '../store/retry.ts';
import { isInScope, type Scope } from '../store/task-store.ts';
import { hash } from '../support/hash.ts';
import type { AgentRequest } from './types.ts';

export interface RequestFacts extends TurnInput {
  store: TaskReads;
  files: FileReader;
  /** For the store's part in opening a file. */
  retry?: Retry;
  scope: Scope;
  message: Message;
  contextId: string;
  skill: string | undefined;
  /** Absent in `reply`. */
  taskId?: string;
}

export function conversationKeyOf({ agent, owner }: Scope, contextId: string): string {
  return hash('sha256', JSON.stringify([agent, owner, contextId]));
}

export async function readReferencedTasks(store: TaskReads, scope: Scope, message: Message): Promise<Task[]> {
  const tasks: Task[] = [];
  for (const id of new Set(message.referenceTaskIds)) {
    const found = await store.read(id, { artifacts: true });
    if (found && isInScope(found.head, scope)) tasks.push(found.task);
  }
  return tasks;
}

/** The members that come from the request which began the turn. */
export function inputFields({
  caller,
  tenant,
  extensions,
  acceptedOutputModes = [],
  metadata = {},
}: TurnInput) {
  return { caller, tenant, extensions, acceptedOutputModes, metadata };
}

export class RequestView implements AgentRequest {
  readonly text: string;
  readonly message: Message;
  readonly caller!: Caller;
  readonly tenant!: string | undefined;
  readonly extensions!: readonly string[];
  readonly skill: string | undefined;
  readonly contextId: string;
  readonly acceptedOutputModes!: readonly string[];
  readonly metadata!: Metadata;
  readonly #facts: RequestFacts;
  readonly #lifetime: { readonly signal: AbortSignal };

  constructor(facts: RequestFacts, lifetime: { readonly signal: AbortSignal }) {
    this.text = textOf(facts.message);
    this.message = facts.message;
    Object.assign(this, inputFields(facts));
    this.skill = facts.skill;
    this.contextId = facts.contextId;
    this.#facts = facts;
    this.#lifetime = lifetime;
  }

  get signal(): AbortSignal {
    return this.#lifetime.signal;
  }

  get conversationKey(): string {
    return conversationKeyOf(this.#facts.scope, this.contextId);
  }

  readonly earlierTasks = ({ limit = 100 } = {}): Promise<Task[]> => {
    if (!Number.isSafeInteger(limit) || limit < 0)
      throw new TypeError('earlierTasks takes a limit that is a whole number');
    return this.readTasks(`earlier ${limit}`, async () => {
      const { store, scope, contextId, taskId } = this.#facts;
      const query = { ...scope, contextId, createdBefore: taskId, artifacts: true };
      const { tasks } = await store.list({ ...query, limit, maxBytes: Number.POSITIVE_INFINITY });
      return tasks.sort((a, b) => (a.id < b.id ? -1 : 1));
    });
  };

  readonly referencedTasks = () =>
    this.readTasks('referenced', () =>
      readReferencedTasks(this.#facts.store, this.#facts.scope, this.message),
    );

  readonly open: AgentRequest['open'] = (part) =>
    this.#facts.files.open(part, this.#facts.scope.owner, this.signal, this.#facts.retry);

  protected readTasks(_name: string, read: () => Promise<Task[]>): Promise<Task[]> {
    return read();
  }
}

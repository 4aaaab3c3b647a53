import type { Message } from '../../protocol/types.ts';
import type { TaskReads } from '../../runtime/driver.ts';
import type { Scope } from '../../store/task-store.ts';
import { isInScope } from '../../store/task-store.ts';
import { hash } from '../../support/hash.ts';
import { derivedId } from '../../support/ids.ts';
import { type Link, readLink } from './link.ts';

export interface Outbound {
  message: Message;
  /** Our id for each of the upstream's tasks that the message refers to. */
  references: Map<string, string>;
}

type Owned = Scope & { id: string; contextId: string };

/** Callers choose their context ids, and to the upstream all are one caller, so each gets a range of its own. */
function derivedContext({ agent, owner, contextId }: Owned): string {
  return derivedId(JSON.stringify([agent, owner, contextId]));
}

/** An upstream may have answered an earlier task of the conversation with a context id of its own choice. */
export async function earlierContext(
  store: TaskReads,
  { agent, owner, contextId, id }: Owned,
): Promise<string | undefined> {
  const query = { agent, owner, contextId, createdBefore: id, artifacts: false, historyLength: 0 };
  const [latest] = (await store.list({ ...query, limit: 1, maxBytes: 1 })).tasks;
  return latest && (await readLink(store, latest.id))?.contextId;
}

/** A caller's message in the upstream's ids. It can name no task or conversation but the caller's own. */
export async function outbound(
  store: TaskReads,
  task: Owned,
  message: Message,
  link: Partial<Link>,
): Promise<Outbound> {
  const references = new Map<string, string>();
  for (const id of new Set(message.referenceTaskIds)) {
    const head = await store.head(id);
    const theirs = head && isInScope(head, task) && (await readLink(store, id));
    if (theirs) references.set(theirs.taskId, id);
  }
  return {
    references,
    message: {
      ...message,
      // An upstream that deduplicates must not take one caller's message for another's.
      messageId: `${message.messageId.slice(0, 200)}-${hash('sha256', JSON.stringify([task.id, message])).slice(0, 16)}`,
      taskId: link.taskId,
      contextId: link.contextId ?? derivedContext(task),
      referenceTaskIds: references.size > 0 ? [...references.keys()] : undefined,
    },
  };
}

/** An upstream's message in our ids. A reference to a task that the caller did not name is dropped. */
export function inbound(
  { taskId: _theirs, referenceTaskIds = [], ...message }: Message,
  ours: { id?: string; contextId: string },
  references: Outbound['references'],
): Message {
  const known = referenceTaskIds.flatMap((id) => references.get(id) ?? []);
  return {
    ...message,
    contextId: ours.contextId,
    ...(ours.id !== undefined && { taskId: ours.id }),
    ...(known.length > 0 && { referenceTaskIds: known }),
  };
}

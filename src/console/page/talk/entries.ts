import { artifactKey } from '../../../protocol/task-fold.ts';
import { statusOf } from '../../../protocol/task-state.ts';
import type { Message, TaskState } from '../../../protocol/types.ts';
import { messageIn, type ReceivedEvent } from '../content/events.tsx';

export type Entry = { message: Message; state?: TaskState } | { artifactKey: string };

/** A task's messages and artifacts, in the order of its events. Each comes once, though snapshots repeat them. */
export function entriesOf(events: ReceivedEvent[]): Entry[] {
  const entries = new Map<string, Entry>();
  const add = (key: string, entry: Entry) => entries.has(key) || entries.set(key, entry);
  // Some agents give every message the same id, so what a message says counts too.
  const addMessage = (message: Message, state?: TaskState) => {
    const { role, messageId, parts } = message;
    const said = role === 'ROLE_AGENT' && parts.map(({ text, data, filename }) => [text, data, filename]);
    add(JSON.stringify([role, messageId, said]), { message, state });
  };
  for (const { event } of events) {
    const status = statusOf(event);
    const history = event.task?.history ?? [messageIn(event) ?? []].flat();
    // A status that is older than the last answer has its place in the history.
    const earlier = history.at(-1)?.messageId === status?.message?.messageId ? history.slice(0, -1) : history;
    for (const message of earlier) addMessage(message);
    const artifacts = event.artifactUpdate ? [event.artifactUpdate.artifact] : (event.task?.artifacts ?? []);
    for (const key of artifacts.map(artifactKey)) add(`artifact ${key}`, { artifactKey: key });
    if (status?.message) addMessage(status.message, status.state);
  }
  return [...entries.values()];
}

import { LRUCache } from 'lru-cache';
import type { Message } from '../../protocol/types.ts';
import type { TaskStore, TaskSummary } from '../../store/task-store.ts';

/** The opening message of a larger task is not read for a list. */
export const MAX_READ_BYTES = 2 * 1024 * 1024;

const KEPT_LENGTH = 10_000;

/** The store's overview leaves out a large opening message, such as one with a file in it. This reads each once, and keeps its words. */
export function openingReader() {
  const known = new LRUCache<string, Message>({ max: 1000 });

  return async (
    store: TaskStore,
    { id, opening, bytes = Infinity }: TaskSummary,
  ): Promise<Message | undefined> => {
    if (opening || bytes > MAX_READ_BYTES) return opening?.history?.[0];
    if (known.has(id)) return known.get(id);
    const message = (await store.events(id, 0, 1))[0]?.task?.history?.[0];
    const words = message?.parts.map(({ text, filename, data }) => text ?? filename ?? JSON.stringify(data));
    // A slice of a string would keep the whole in memory.
    const text = structuredClone(words?.join('\n').slice(0, KEPT_LENGTH) ?? '');
    known.set(id, message && { ...message, metadata: undefined, parts: [{ text }] });
    return known.get(id);
  };
}

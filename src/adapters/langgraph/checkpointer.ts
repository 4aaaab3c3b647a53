import { BaseMessage } from '@langchain/core/messages';
import { MemorySaver } from '@langchain/langgraph';
import type { Change, GraphLog } from './graph-log.ts';
import { fromJson, toJson } from './serde.ts';
import type { Packed } from './value-pool.ts';

/** `MemorySaver` only passes what it holds to its serializer, so it can hold packed values as well as bytes. */
const asBytes = (packed: Packed) => packed as unknown as Uint8Array;
const asPacked = (bytes: unknown) => bytes as Packed;

/** The system messages at the start, and the latest turns. A turn begins with a message from the user. */
function latestTurns(messages: unknown[], turns: number): unknown[] {
  const typeOf = (message: unknown) => (BaseMessage.isInstance(message) ? message.type : undefined);
  const starts = messages.flatMap((message, index) => (typeOf(message) === 'human' ? index : []));
  if (starts.length <= turns) return messages;
  const opening = messages.slice(0, starts[0]).filter((message) => typeOf(message) === 'system');
  return [...opening, ...messages.slice(starts[starts.length - turns] ?? messages.length)];
}

/** LangGraph's checkpointer for one run. It works in memory, and every change goes to the run's log. */
export class TaskCheckpointer extends MemorySaver {
  readonly #log: GraphLog;
  readonly #threadId: string;
  readonly #history: number;
  readonly #earlierIds = new Set<string>();

  constructor(log: GraphLog, threadId: string, history: number) {
    super({
      dumpsTyped: async (value) => ['json', asBytes(log.pool.pack(await toJson(value)))],
      loadsTyped: (_type, bytes) => fromJson(log.pool.unpack(asPacked(bytes))),
    });
    this.#log = log;
    this.#threadId = threadId;
    this.#history = history;
    for (const change of [...log.earlier, ...log.own]) this.#apply(change);
    for (const { checkpoint } of log.earlier) if (checkpoint?.ns === '') this.#earlierIds.add(checkpoint.id);
  }

  override async getTuple(...given: Parameters<MemorySaver['getTuple']>) {
    const tuple = await super.getTuple(...given);
    const values = tuple?.checkpoint.channel_values;
    if (tuple && this.#earlierIds.has(tuple.checkpoint.id) && Array.isArray(values?.messages))
      values.messages = latestTurns(values.messages, this.#history);
    return tuple;
  }

  override async put(...given: Parameters<MemorySaver['put']>) {
    const config = await super.put(...given);
    const { thread_id: thread, checkpoint_ns: ns, checkpoint_id: id } = config.configurable ?? {};
    if (thread !== this.#threadId)
      throw new Error('A graph inside runGraph cannot have a thread_id of its own');
    const [values, metadata, parent] = this.storage[thread]?.[ns]?.[id] ?? [];
    await this.#log.add({
      checkpoint: { ns, id, parent, values: asPacked(values), metadata: asPacked(metadata) },
    });
    return config;
  }

  override async putWrites(...given: Parameters<MemorySaver['putWrites']>) {
    await super.putWrites(...given);
    const [{ configurable = {} }, , taskId] = given;
    const key = JSON.stringify([
      configurable.thread_id,
      configurable.checkpoint_ns,
      configurable.checkpoint_id,
    ]);
    const rows = Object.entries(this.writes[key] ?? {}).filter(([, [writer]]) => writer === taskId);
    await this.#log.add({
      writes: {
        key,
        rows: rows.map(([place, [, channel, value, path = '']]) => [
          place,
          taskId,
          channel,
          asPacked(value),
          path,
        ]),
      },
    });
  }

  #apply({ checkpoint, writes }: Change): void {
    if (checkpoint) {
      const { ns, id, parent, values, metadata } = checkpoint;
      this.storage[this.#threadId] ??= Object.create(null);
      const thread = this.storage[this.#threadId] as MemorySaver['storage'][string];
      thread[ns] = Object.assign(thread[ns] ?? {}, { [id]: [asBytes(values), asBytes(metadata), parent] });
    }
    if (!writes) return;
    const rows = this.writes[writes.key] ?? {};
    for (const [place, taskId, channel, value, path] of writes.rows)
      rows[place] = [taskId, channel, asBytes(value), path];
    this.writes[writes.key] = rows;
  }
}

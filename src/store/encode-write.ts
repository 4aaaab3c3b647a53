import { randomUUID } from 'node:crypto';
import { parseFileUrl, urlPartsIn } from '../protocol/files.ts';
import { isSettled } from '../protocol/task-state.ts';
import type { TaskState } from '../protocol/types.ts';
import { escaped } from './escape.ts';
import { type EventRow, packEvents } from './packed-events.ts';
import { lastStatus } from './rows.ts';
import type { ConversationWrite, NewSignal, NewTask, Scope, TaskWrite } from './task-store.ts';
import { escapedWebhook } from './webhook-rows.ts';

const optional = (text: string | undefined) => (text === undefined ? undefined : escaped(text));

/** A write as the values of its rows. A member that does not apply is absent, since each one is copied to the database or its thread. PostgreSQL's `WRITE_BATCH` depends on these names. */
interface Encoded {
  id: string;
  events: EventRow[];
  added: number;
  bytes: number;
  maxBytes: number | undefined;
  state?: TaskState;
  at?: number;
  statusOffset?: number;
  sendKey?: string;
  lease?: [ttlMs: number, attempts: number, input: string | undefined, onHold: number];
  webhook?: ReturnType<typeof escapedWebhook>;
  files?: string[];
}

export interface EncodedCreate extends Encoded, Scope {
  contextId: string;
  skill?: string;
}

export interface EncodedAppend
  extends Encoded,
    Pick<TaskWrite, 'fence' | 'ifSeq' | 'writeId' | 'seenSignals' | 'question'> {
  signal?: ReturnType<typeof encodeSignal>;
  wakes?: true;
  endsTurn?: true;
  conversation?: ConversationWrite & { newVersion: string };
  cleanup?: string | null;
  memos?: [name: string, json: string][];
}

function filesIn(events: TaskWrite['events'], given: string[] = []): string[] {
  const files = [...given];
  for (const event of events) {
    for (const { url } of urlPartsIn(event)) {
      const id = parseFileUrl(url)?.id;
      if (id) files.push(id);
    }
  }
  return files;
}

const bytesOf = (rows: (readonly [string, string | undefined, number?])[] = []) =>
  rows.reduce((sum, [, json = '']) => sum + Buffer.byteLength(json), 0);

function encodeShared(
  id: string,
  { events, sendKey, lease, webhook, files, maxBytes }: NewTask | TaskWrite,
): Encoded {
  const [status, rows, named] = [lastStatus(events), packEvents(events), filesIn(events, files)];
  const encoded: Encoded = {
    id: escaped(id),
    events: rows,
    added: events.length,
    bytes: bytesOf(rows),
    maxBytes,
  };
  if (status) {
    encoded.state = status.state;
    encoded.at = status.at;
    encoded.statusOffset = status.offset;
  }
  if (sendKey !== undefined) encoded.sendKey = escaped(sendKey);
  if (lease)
    encoded.lease = [
      Math.ceil(lease.ttlMs),
      lease.deferred ? 0 : 1,
      JSON.stringify(lease.input),
      lease.onHold ? 1 : 0,
    ];
  if (webhook) encoded.webhook = escapedWebhook(webhook);
  if (named.length > 0) encoded.files = named;
  return encoded;
}

export function encodeCreate(task: NewTask): EncodedCreate {
  if (!task.events[0]?.task) throw new Error('A task must begin with its snapshot');
  const encoded = encodeShared(task.id, task) as EncodedCreate;
  encoded.agent = escaped(task.agent);
  encoded.owner = escaped(task.owner);
  encoded.contextId = escaped(task.contextId);
  if (task.skill !== undefined) encoded.skill = escaped(task.skill);
  return encoded;
}

function encodeSignal({ name, key, value }: NewSignal, events: TaskWrite['events']) {
  return {
    name: escaped(name),
    key: optional(key),
    value: JSON.stringify(value) as string | undefined,
    at: Date.now(),
    messageOffset: events.findIndex(({ message, callerChunk }) => message ?? callerChunk) + 1 || undefined,
  };
}

export function encodeAppend(write: TaskWrite): EncodedAppend {
  const { ifSeq, seenSignals, question, cleanup, signal, conversation, memos } = write;
  const encoded: EncodedAppend = encodeShared(write.taskId, write);
  encoded.fence = write.fence;
  encoded.writeId = write.writeId;
  if (encoded.state !== undefined && isSettled(encoded.state) && !write.lease) encoded.endsTurn = true;
  if (memos?.length) {
    encoded.memos = [...new Map(memos)].map(([name, value]) => [escaped(name), JSON.stringify(value)]);
    encoded.bytes += bytesOf(encoded.memos);
  }
  if (signal) {
    encoded.signal = encodeSignal(signal, write.events);
    encoded.bytes += Buffer.byteLength(encoded.signal.value ?? '');
  }
  if (signal || write.wake) encoded.wakes = true;
  if (ifSeq !== undefined) encoded.ifSeq = ifSeq;
  if (seenSignals !== undefined) encoded.seenSignals = seenSignals;
  if (question !== undefined) encoded.question = question && escaped(question);
  if (cleanup !== undefined) encoded.cleanup = cleanup === null ? null : JSON.stringify(cleanup);
  if (conversation) {
    const { contextId, key } = conversation;
    encoded.conversation = {
      ...conversation,
      contextId: escaped(contextId),
      key: escaped(key),
      newVersion: randomUUID(),
    };
  }
  return encoded;
}

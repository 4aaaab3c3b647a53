import { randomUUID } from 'node:crypto';
import { parseFileUrl, urlPartsIn } from '../protocol/files.ts';
import { isSettled } from '../protocol/task-state.ts';
import { escaped } from './escape.ts';
import { packEvents } from './packed-events.ts';
import { lastStatus } from './rows.ts';
import type { NewSignal, NewTask, TaskWrite } from './task-store.ts';
import { escapedWebhook } from './webhook-rows.ts';

const optional = (text: string | undefined) => (text === undefined ? undefined : escaped(text));

function filesIn(events: TaskWrite['events'], given: string[] = []): string[] | undefined {
  const named = events
    .flatMap((event) => urlPartsIn(event))
    .flatMap(({ url }) => parseFileUrl(url)?.id ?? []);
  return named.length + given.length > 0 ? [...named, ...given] : undefined;
}

const bytesOf = (rows: (readonly [string, string | undefined, number?])[] = []) =>
  rows.reduce((sum, [, json = '']) => sum + Buffer.byteLength(json), 0);

function encodeShared({ events, sendKey, lease, webhook, files, maxBytes }: NewTask | TaskWrite) {
  const status = lastStatus(events);
  const rows = packEvents(events);
  return {
    state: status?.state,
    at: status?.at,
    statusOffset: status?.offset,
    sendKey: optional(sendKey),
    events: rows,
    added: events.length,
    bytes: bytesOf(rows),
    maxBytes,
    lease:
      lease &&
      ([
        Math.ceil(lease.ttlMs),
        lease.deferred ? 0 : 1,
        JSON.stringify(lease.input),
        lease.onHold ? 1 : 0,
      ] as const),
    webhook: webhook && escapedWebhook(webhook),
    files: filesIn(events, files),
  };
}

/** A new task, as the values of its rows. PostgreSQL's `WRITE_BATCH` depends on these names. */
export function encodeCreate(task: NewTask) {
  if (!task.events[0]?.task) throw new Error('A task must begin with its snapshot');
  return Object.assign(encodeShared(task), {
    id: escaped(task.id),
    agent: escaped(task.agent),
    owner: escaped(task.owner),
    contextId: escaped(task.contextId),
    skill: optional(task.skill),
  });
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

export function encodeAppend(write: TaskWrite) {
  const shared = encodeShared(write);
  const signal = write.signal && encodeSignal(write.signal, write.events);
  const memos = write.memos?.length
    ? [...new Map(write.memos)].map(([name, value]) => [escaped(name), JSON.stringify(value)] as const)
    : undefined;
  return Object.assign(shared, {
    bytes: shared.bytes + bytesOf(memos) + Buffer.byteLength(signal?.value ?? ''),
    id: escaped(write.taskId),
    fence: write.fence,
    ifSeq: write.ifSeq,
    writeId: write.writeId,
    signal,
    wakes: write.wake || write.signal ? true : undefined,
    conversation: write.conversation && {
      ...write.conversation,
      contextId: escaped(write.conversation.contextId),
      key: escaped(write.conversation.key),
      newVersion: randomUUID(),
    },
    seenSignals: write.seenSignals,
    question: write.question && escaped(write.question),
    cleanup: write.cleanup === null ? null : (JSON.stringify(write.cleanup) as string | undefined),
    endsTurn: (shared.state !== undefined && isSettled(shared.state) && !write.lease) || undefined,
    memos,
  });
}

export type EncodedCreate = ReturnType<typeof encodeCreate>;
export type EncodedAppend = ReturnType<typeof encodeAppend>;

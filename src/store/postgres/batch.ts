/** Writes as `WRITE_BATCH` takes them, and its results. */
import { type EncodedAppend, encodeAppend, encodeCreate } from '../encode-write.ts';
import type { NewTask, TaskWrite, WriteResult } from '../task-store.ts';

export interface BatchedWrite {
  json: string;
  id: string;
  isNew: boolean;
  /** Its send's key and its conversation, which have no row that could be locked. */
  keys: string[];
  files: string[] | undefined;
}

/** `earlier` is the task of an earlier send. */
type ResultRow = [
  outcome: WriteResult['outcome'],
  seq: number,
  fence: number,
  signals: number,
  earlier: string | null,
];

/** `owed` has the id of each task that has made a webhook due. */
export type RoundResult = [results: ResultRow[], owed: string[] | null];

type Flag = 'setsQuestion' | 'setsCleanup' | 'hasLease' | 'hasMemos' | 'hasSignal' | 'hasExtras';

/** SQL reads a missing field and a null alike, and a flag is cheaper for it than a look into the write. */
function addFlags(write: EncodedAppend & Partial<Record<Flag, true>> & { signalKey?: string }): void {
  if (write.question !== undefined) write.setsQuestion = true;
  if (write.cleanup !== undefined) write.setsCleanup = true;
  if (write.lease) write.hasLease = true;
  if (write.memos) write.hasMemos = true;
  if (write.signal) Object.assign(write, { hasSignal: true, signalKey: write.signal.key });
  if (write.signal || write.conversation || write.files || write.wakes || write.webhook)
    write.hasExtras = true;
}

export function batched(write: NewTask | TaskWrite): BatchedWrite {
  const isNew = !('taskId' in write);
  const encoded: EncodedAppend = isNew ? encodeCreate(write) : encodeAppend(write);
  const { id, sendKey, conversation, files } = encoded;
  addFlags(encoded);
  const keys = [sendKey, conversation?.contextId].filter((key) => key !== undefined);
  return { json: JSON.stringify(encoded), id, isNew, keys, files };
}

/** A round's writes are applied at once, so a write goes in a later round than any before it that it could depend on. */
export function inRounds<Write extends BatchedWrite>(writes: Write[]): Write[][] {
  const rounds: Write[][] = [];
  const nextRound = new Map<string, number>();
  for (const write of writes) {
    const subjects = [write.id, ...write.keys];
    const round = subjects.reduce((latest, subject) => Math.max(latest, nextRound.get(subject) ?? 0), 0);
    for (const subject of subjects) nextRound.set(subject, round + 1);
    if (round === rounds.length) rounds.push([]);
    rounds[round]?.push(write);
  }
  return rounds;
}

export function argumentsFor(rounds: BatchedWrite[][]): unknown[] {
  const [keys, ids, files]: [string[], string[], string[]] = [[], [], []];
  for (const write of rounds.flat()) {
    keys.push(...write.keys);
    if (!write.isNew) ids.push(write.id);
    for (const file of write.files ?? []) files.push(file);
  }
  return [keys, ids, files, `[${rounds.map((round) => `[${round.map(({ json }) => json)}]`)}]`];
}

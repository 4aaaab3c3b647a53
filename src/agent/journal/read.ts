import type { Memo } from '../../store/task-store.ts';
import {
  type CallRecord,
  type Entry,
  FORMAT,
  HEADER_KEY,
  type Header,
  type Kind,
  keyOf,
  parseKey,
} from './format.ts';
import { convertLegacyMemos, type LegacySources } from './legacy.ts';

export interface StoredJournal {
  /** Absent if nothing has been recorded in the current format. */
  header: Header | undefined;
  /** The calls of `run` itself. */
  roots: CallRecord[];
  all: CallRecord[];
}

/**
 * A delegation of format 1 has no stored result, and asked its questions at the top level. It has to run again to reach
 * them, also if it went on to fail in a step.
 */
function mustRunAgain({ kind, name, entry, children }: CallRecord): boolean {
  if (kind !== 'delegate' || !entry.legacy) return false;
  const hasAsked = children.some((child) => child.name === `${name}: answer`);
  return !entry.outcome?.error || (hasAsked && children.some((child) => child.entry.outcome?.error));
}

/** Builds the tree of a task's calls. Without `sources`, a question of format 1 has no answer. */
export function readJournal(memos: Memo[], sources?: LegacySources): StoredJournal {
  const entries = convertLegacyMemos(memos, sources);
  for (const [key, value] of memos) if ((value as Entry).format === FORMAT) entries.set(key, value as Entry);

  const records = new Map<string, CallRecord>();
  const roots: CallRecord[] = [];
  // Format 1 stored nothing for a call that was cut off, so such a call gets an empty entry in its place.
  function recordAt(key: string): CallRecord | undefined {
    const parsed = records.has(key) ? undefined : parseKey(key);
    if (!parsed) return records.get(key);
    // A gap among whole artifacts is the place of a stream.
    if (parsed.kind === 'artifact' && !entries.has(key)) return undefined;
    const { parentKey, stem, occurrence, name } = parsed;
    let first = occurrence;
    while (first > 1 && !records.has(keyOf(stem, first - 1))) first--;
    for (; first < occurrence; first++) recordAt(keyOf(stem, first));
    const parent = recordAt(parentKey);
    const entry = entries.get(key) ?? { format: FORMAT, legacy: true, optional: true };
    const record = { key, stem, occurrence, kind: parsed.kind as Kind, name, entry, parent, children: [] };
    records.set(key, record);
    (parent?.children ?? roots).push(record);
    return record;
  }
  for (const key of entries.keys()) recordAt(key);
  for (const record of records.values()) if (mustRunAgain(record)) record.entry.outcome = undefined;
  return {
    header: memos.find(([key]) => key === HEADER_KEY)?.[1] as Header | undefined,
    roots,
    all: [...records.values()],
  };
}

import type { CallRecord, Kind } from './format.ts';
import type { StoredJournal } from './read.ts';

export const WAIT_KINDS = [
  'question',
  'authorization',
  'sleep',
  'event',
  'message',
  'delegation',
  'hold',
  'worker',
] as const;

/** One thing that a task waits for. Times are in epoch milliseconds. */
export interface OpenWait {
  kind: (typeof WAIT_KINDS)[number];
  /** The call's name. For a hold, it is the divergence. */
  name?: string;
  since?: number;
  until?: number;
}

const KINDS: Partial<Record<Kind, OpenWait['kind']>> = {
  ask: 'question',
  sleep: 'sleep',
  event: 'event',
  receive: 'message',
  delegate: 'delegation',
};

export function waitKindOf({ kind, entry }: CallRecord): OpenWait['kind'] | undefined {
  return entry.authorization ? 'authorization' : KINDS[kind];
}

function waitsIn(records: CallRecord[]): OpenWait[] {
  return records.flatMap((record) => {
    const { name, entry, children } = record;
    if (entry.outcome || entry.order !== undefined || entry.optional) return [];
    const waits = waitKindOf(record);
    return [
      ...(waits ? [{ kind: waits, name, since: entry.from, until: entry.until }] : []),
      ...waitsIn(children),
    ];
  });
}

/** The waits that an unfinished task's journal has open. A task on hold waits for that alone. */
export function openWaitsOf({ header, roots }: StoredJournal): OpenWait[] {
  return header?.heldSince === undefined
    ? waitsIn(roots)
    : [{ kind: 'hold', name: header.divergence, since: header.heldSince }];
}

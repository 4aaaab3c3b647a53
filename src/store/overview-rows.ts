import { ownerOf } from '../protocol/service.ts';
import { escaped, unescaped } from './escape.ts';
import { headOf, stateOf, type TaskRow } from './rows.ts';
import type { Overview, OverviewQuery } from './task-store.ts';

/** An opening message with a file in it is not worth reading for one line of a list. */
export const MAX_OPENING_BYTES = 32 * 1024;

export type SummaryRow = TaskRow & { opening: string | null };
export type CountRow = { state: string; count: number };

/** The values of a query, in the order in which both databases bind them. */
export function overviewValues({ agent, callerId, state, id, after, limit }: OverviewQuery) {
  const orNull = (text: string | undefined) => (text === undefined ? null : escaped(text));
  const [afterTime, afterId] = after ?? [Number.MAX_SAFE_INTEGER, ''];
  const scope = [orNull(agent), orNull(callerId && ownerOf({ scheme: '', id: callerId }).split(':')[2])];
  const page = [
    ...scope,
    state === undefined ? null : JSON.stringify([state].flat().map(String)),
    afterTime,
    escaped(afterId),
    limit + 1,
  ];
  return { scope, page: id === undefined ? page : [...page, escaped(id)] };
}

/** `rows` has one more than `limit` if there is a next page. */
export function overviewOf(rows: SummaryRow[], counts: CountRow[], limit: number): Overview {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    tasks: rows.slice(0, limit).map((row) => ({
      ...headOf(row),
      statusAt: row.status_at,
      opening: row.opening === null ? undefined : JSON.parse(row.opening).task,
    })),
    counts: counts.map(({ state, count }) => ({ state: stateOf(state), count })),
    next: last && [last.status_at, unescaped(last.id)],
  };
}

import { useState } from 'preact/hooks';
import type { CallCounts } from '../../api/types.ts';
import { API, type Server } from '../server.ts';
import { Badge } from '../ui/badge.tsx';
import { Choices } from '../ui/choices.tsx';
import { pluralize } from '../ui/format.ts';
import { useLoaded } from '../ui/hooks.ts';
import { Empty, ErrorNotice } from '../ui/notices.tsx';
import { Chart } from './chart.tsx';

const COLUMNS = 60;

/** Each value is the duration of one column, in milliseconds. */
const RANGES = [
  { value: 10_000, text: '10 minutes' },
  { value: 60_000, text: '1 hour' },
];

function toColumns({ buckets }: CallCounts, columnMs: number): CallCounts['buckets'] {
  const columns = new Map<number, CallCounts['buckets'][number]>();
  for (const bucket of buckets) {
    const at = bucket.at - (bucket.at % columnMs);
    const { calls = 0, errors = 0 } = columns.get(at) ?? {};
    columns.set(at, { at, calls: calls + bucket.calls, errors: errors + bucket.errors });
  }
  return [...columns.values()].slice(-COLUMNS);
}

function Totals({ totals }: Pick<CallCounts, 'totals'>) {
  const rows = new Map<string, CallCounts['totals'][number]>();
  for (const total of totals) {
    const key = `${total.method} ${total.outcome}`;
    rows.set(key, { ...total, count: total.count + (rows.get(key)?.count ?? 0) });
  }
  if (rows.size === 0) return <Empty title="No calls yet" />;
  return (
    <table class="data stacks totals">
      <thead>
        <tr>
          <th>Method</th>
          <th>Outcome</th>
          <th class="number">Calls</th>
        </tr>
      </thead>
      <tbody>
        {[...rows]
          .sort(([, a], [, b]) => b.count - a.count)
          .map(([key, { method, outcome, count }]) => (
            <tr key={key}>
              <td>{method === 'none' ? <span class="muted">refused before it was read</span> : method}</td>
              <td>
                <Badge tone={outcome === 'OK' ? 'good' : outcome === 'LEFT' ? 'plain' : 'bad'}>
                  {outcome}
                </Badge>
              </td>
              <td class="number count">{count.toLocaleString()}</td>
            </tr>
          ))}
      </tbody>
    </table>
  );
}

export function Calls({ server }: { server: Server }) {
  const [columnMs, setColumnMs] = useState(10_000);
  const { value, error } = useLoaded(
    (signal) => server.get<CallCounts>(`${API}/calls`, {}, signal),
    [],
    2000,
  );
  const buckets = value ? toColumns(value, columnMs) : [];
  const sum = (name: 'calls' | 'errors') => buckets.reduce((total, bucket) => total + bucket[name], 0);
  const [calls, errors] = [pluralize(sum('calls'), 'call'), pluralize(sum('errors'), 'error')];

  return (
    <div class="page stack">
      <header class="row">
        <h2>Calls to this replica</h2>
        <span class="grow" />
        <Choices label="Period" choices={RANGES} chosen={columnMs} onChoose={setColumnMs} />
      </header>
      <ErrorNotice error={error} />
      {value && (
        <>
          <section class="panel">
            <header class="bar row">
              <Badge tone="busy">{calls}</Badge>
              <Badge tone="bad">{errors}</Badge>
              <span class="grow" />
              <span class="muted">per {columnMs / 1000} s</span>
            </header>
            <Chart buckets={buckets} label={`${calls} and ${errors} over time`} />
          </section>
          <section class="panel wide">
            <header class="bar row">
              <h3>Since it started</h3>
            </header>
            <Totals totals={value.totals} />
          </section>
        </>
      )}
    </div>
  );
}

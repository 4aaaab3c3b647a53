import type { Usage } from '../../../store/usage-store.ts';
import { API, type Server } from '../server.ts';
import { Choices } from '../ui/choices.tsx';
import { useLoaded } from '../ui/hooks.ts';
import { Empty, ErrorNotice } from '../ui/notices.tsx';
import { linkTo, type Params, setFilter } from '../ui/route.ts';

const HOUR_MS = 3600_000;
const PERIODS: Record<string, number | undefined> = {
  hour: HOUR_MS,
  day: 24 * HOUR_MS,
  '7 days': 7 * 24 * HOUR_MS,
  '30 days': 30 * 24 * HOUR_MS,
  all: undefined,
};
const COLUMNS = { calls: 'Calls', inputTokens: 'Tokens in', outputTokens: 'Tokens out' };

const sumOf = (rows: Usage[], name: keyof typeof COLUMNS) => rows.reduce((sum, row) => sum + row[name], 0);
const tokensOf = (rows: Usage[]) => sumOf(rows, 'inputTokens') + sumOf(rows, 'outputTokens');

/** Callers of one name under two schemes or issuers are two callers. The largest user comes first. */
function byCaller(usage: Usage[]): Usage[][] {
  const callers = new Map<string, Usage[]>();
  for (const row of usage) {
    const key = JSON.stringify([row.scheme, row.issuer, row.caller]);
    callers.set(key, [...(callers.get(key) ?? []), row]);
  }
  return [...callers.values()].sort((a, b) => tokensOf(b) - tokensOf(a));
}

function Totals({ rows }: { rows: Usage[] }) {
  return Object.keys(COLUMNS).map((name) => (
    <td key={name} class="number">
      {sumOf(rows, name as keyof typeof COLUMNS).toLocaleString()}
    </td>
  ));
}

function CallerRows({ rows }: { rows: Usage[] }) {
  const { caller, scheme, issuer } = rows[0] as Usage;
  return (
    <tbody>
      <tr class="total">
        <td>
          <a href={linkTo('tasks', { caller })}>{caller}</a> <span class="muted">{issuer ?? scheme}</span>
        </td>
        <Totals rows={rows} />
      </tr>
      {rows.map((row, index) => (
        <tr key={index} class="part muted">
          <td>{[row.model ?? 'No model named', row.agent, row.tenant].filter(Boolean).join(' · ')}</td>
          <Totals rows={[row]} />
        </tr>
      ))}
    </tbody>
  );
}

export function UsageView({ server, params: { last = 'day' } }: { server: Server; params: Params }) {
  const { value, error } = useLoaded(
    (signal) => server.get<{ usage: Usage[] }>(`${API}/usage`, { lastMs: PERIODS[last] }, signal),
    [last],
    15_000,
  );
  const choices = Object.keys(PERIODS).map((name) => ({ value: name, text: name }));
  return (
    <div class="page stack">
      <header class="row">
        <h2>Model tokens by caller</h2>
        <span class="grow" />
        <Choices
          label="Period"
          choices={choices}
          chosen={last}
          onChoose={(name) => setFilter({ last: name })}
        />
      </header>
      <ErrorNotice error={error} />
      {value && (
        <div class="panel wide">
          {value.usage.length === 0 ? (
            <Empty title="No usage in this period">
              The adapters for model frameworks report their tokens, and so does <code>task.usage</code>.
            </Empty>
          ) : (
            <table class="data usage">
              <thead>
                <tr>
                  <th>Caller, model and agent</th>
                  {Object.values(COLUMNS).map((label) => (
                    <th key={label} class="number">
                      {label}
                    </th>
                  ))}
                </tr>
              </thead>
              {byCaller(value.usage).map((rows, index) => (
                <CallerRows key={index} rows={rows} />
              ))}
              <tfoot>
                <tr class="total">
                  <td>All callers</td>
                  <Totals rows={value.usage} />
                </tr>
              </tfoot>
            </table>
          )}
        </div>
      )}
    </div>
  );
}

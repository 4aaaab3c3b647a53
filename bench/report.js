/** A run's figures as Markdown tables. */
import { summarize } from './statistics.js';
import { judge } from './targets.js';
import { WORKLOADS } from './workloads.js';

export function formatNumber(value) {
  if (!Number.isFinite(value)) return '';
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString('en', digits);
}

const rangeOf = (low, high) => (low < high ? ` (${formatNumber(low)}–${formatNumber(high)})` : '');

function table(title, rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const line = (row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`;
  const [head, ...body] = rows.map(line);
  return [`\n${title}\n`, head, line(widths.map((width) => '-'.repeat(width))), ...body].join('\n');
}

function cell(rounds, { figure, unit = 1, spread }) {
  const { value, low, high } = summarize(rounds, figure);
  return formatNumber(value / unit) + (spread ? rangeOf(low / unit, high / unit) : '');
}

export function describeMachine({ node, machine }) {
  return `Node ${node.version}, ${machine.cores} cores of ${machine.model}`;
}

export function workloadTable({ options, results }, name) {
  const { title, columns, isSeries } = WORKLOADS[name];
  const rows = Object.entries(results[name]).flatMap(([row, rounds]) =>
    isSeries ? rounds.map((round, index) => [String(index + 1), [round]]) : [[row, rounds]],
  );
  return table(title(options), [
    ['', ...columns.map(({ heading }) => heading)],
    ...rows.map(([row, rounds]) => [row, ...columns.map((column) => cell(rounds, column))]),
  ]);
}

export function targetTable(run) {
  const targets = judge(run);
  if (targets.length === 0) return '';
  return table('Targets', [
    ['', 'Result', 'Target', 'Verdict'],
    ...targets.map(({ name, value, low, high, unit, atLeast, atMost, isMet, isClose }) => [
      name,
      formatNumber(value) + unit + rangeOf(low, high),
      ...(isMet === undefined
        ? ['', '']
        : [
            atLeast ? `≥ ${atLeast}${unit}` : `≤ ${atMost}${unit}`,
            (isMet ? 'met' : 'MISSED') + (isClose ? ', within the spread' : ''),
          ]),
    ]),
  ]);
}

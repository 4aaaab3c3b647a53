import { printable } from '../support/printable.ts';
import { activity } from './activity.ts';

/** Results go to standard output. */
export function print(text: string): void {
  activity.clear(text);
  process.stdout.write(printable(text));
}

/** Remarks go to standard error, a line each. */
export function remark(text: string): void {
  activity.clear('\n');
  process.stderr.write(`${printable(text)}\n`);
}

/** The escapes that `printable` adds are JSON's own, so the value is unchanged. */
export function printJson(value: unknown, layout: 'line' | 'indented' = 'indented'): void {
  print(`${JSON.stringify(value, null, layout === 'line' ? 0 : 2)}\n`);
}

/** A word that a POSIX shell reads back unchanged. */
export function shellWord(text: string): string {
  return /^[\w./:@=-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** Columns that line up. A cell keeps to its line. */
export function printTable(header: string[], rows: string[][]): void {
  const lines = [header, ...rows].map((row) => row.map((cell) => printable(cell).replace(/\s+/g, ' ')));
  const widths = header.map((_name, column) => Math.max(...lines.map((row) => row[column]?.length ?? 0)));
  for (const row of lines)
    print(
      `${row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd()}\n`,
    );
}

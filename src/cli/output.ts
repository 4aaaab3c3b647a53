import { printable } from '../protocol/printable.ts';

/** Results go to standard output. */
export function print(text: string): void {
  process.stdout.write(printable(text));
}

/** Remarks go to standard error, a line each. */
export function remark(text: string): void {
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

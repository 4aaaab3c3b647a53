import { printable } from '../../support/printable.ts';
import { type CheckResult, type Report, summaryOf, type Verdict } from '../report.ts';

const COLOURS: Record<Verdict, number> = { pass: 32, fail: 31, warn: 33, skip: 90 };

interface TextStyle {
  /** Also gives the details of passes, and the evidence of faults. */
  verbose?: boolean;
  colour?: boolean;
}

function notesOn({ verdict, detail, fix, evidence }: CheckResult, verbose = false): string[] {
  if (verdict === 'pass') return verbose ? [detail] : [];
  if (verdict === 'skip') return [detail];
  const exchanges = evidence.flatMap(({ request, response }) => [
    request.replace(/^/gm, '> '),
    response.replace(/^/gm, '< '),
  ]);
  return [detail, `Fix: ${fix}`, ...(verbose ? exchanges : [])];
}

/** The table is longer than a screen, so its end repeats what failed, and which flags would test more. */
function recapOf({ checks }: Report): string[] {
  const failed = checks.filter(({ verdict }) => verdict === 'fail').map(({ id }) => id);
  const skipsByHint = new Map<string, number>();
  for (const { verdict, detail } of checks) {
    const hint = verdict === 'skip' && /^.* --[a-z].*?(?= \[[^[]*\]$|$)/m.exec(detail)?.[0];
    if (hint) skipsByHint.set(hint, (skipsByHint.get(hint) ?? 0) + 1);
  }
  const hints = [...skipsByHint].sort(([, a], [, b]) => b - a);
  return [
    ...hints.map(([hint, count]) => `Skipped ${count}: ${hint}`),
    ...(failed.length > 0 ? [`Failed: ${failed.join(', ')}`] : []),
  ];
}

export function asText(report: Report, { verbose, colour }: TextStyle): string {
  const width = Math.max(...report.checks.map(({ id }) => id.length));
  const rows = report.checks.flatMap((check) => {
    const word = check.verdict.toUpperCase();
    const verdict = colour ? `\x1b[${COLOURS[check.verdict]}m${word}\x1b[0m` : word;
    return [
      `${verdict}  ${check.id.padEnd(width)}  ${`§${check.section}`.padEnd(7)}  ${check.title}`,
      ...notesOn(check, verbose).map((note) => printable(note).replace(/^/gm, '        ')),
    ];
  });
  const heading = printable(`${report.agent ?? 'The agent'} at ${report.url}`.replace(/\s+/g, ' '));
  return [heading, '', ...rows, '', ...recapOf(report).map(printable), summaryOf(report), ''].join('\n');
}

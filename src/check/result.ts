import { shorten } from '../support/text.ts';
import type { Check } from './check.ts';
import type { Finding } from './finding.ts';
import type { CheckResult, Verdict } from './report.ts';
import type { Secrets } from './secrets.ts';

const WORST_FIRST: Verdict[] = ['fail', 'warn', 'pass', 'skip'];
const PREFIX: Record<Verdict, string> = {
  fail: '',
  warn: 'Warning: ',
  pass: 'Passed: ',
  skip: 'Not tested: ',
};
const [MAX_EXCHANGES, MAX_EVIDENCE_LENGTH, MAX_LINE_LENGTH, MAX_LINES] = [6, 3000, 600, 20];

/** One result from the findings on every interface. Those that say the same share a line. */
export function resultOf(check: Check, found: Finding[], secrets: Secrets): CheckResult {
  const findings = found
    .map((one): Finding => (check.advisory && one.verdict === 'fail' ? { ...one, verdict: 'warn' } : one))
    .sort((a, b) => WORST_FIRST.indexOf(a.verdict) - WORST_FIRST.indexOf(b.verdict));
  const verdict = findings[0]?.verdict ?? 'skip';
  const isFault = verdict === 'fail' || verdict === 'warn';

  const places = new Map<string, string[]>();
  for (const one of findings.filter((one) => !isFault || one.verdict !== 'pass')) {
    const line = (one.verdict === verdict ? '' : PREFIX[one.verdict]) + one.detail;
    places.set(line, [...(places.get(line) ?? []), ...(one.via ? [one.via] : [])]);
  }
  const clean = (text: string, length: number) => shorten(secrets.redact(text).trim(), length);
  const lines = [...places].slice(0, MAX_LINES).map(([line, names]) => {
    const isOneReason = verdict === 'skip' && places.size === 1 && names.length > 1;
    const where = names.length > 0 && !isOneReason ? ` [${clean(names.join(', '), MAX_LINE_LENGTH)}]` : '';
    return (clean(line, MAX_LINE_LENGTH) + where).replace(/\s+/g, ' ');
  });
  const shown = findings.filter((one) => one.verdict === verdict).slice(0, isFault ? undefined : 1);
  const evidence = [...new Set(shown.flatMap((one) => one.evidence))].slice(0, MAX_EXCHANGES).map((one) => ({
    request: clean(one.request, MAX_EVIDENCE_LENGTH),
    response: clean(one.response, MAX_EVIDENCE_LENGTH),
  }));
  const { id, title, section, fix } = check;
  return { id, title, verdict, section, detail: lines.join('\n'), fix, evidence };
}

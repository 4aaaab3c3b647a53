import { type CheckResult, countVerdicts, type Report } from '../report.ts';
import { escaped } from './markup.ts';

/** JUnit has no warnings, so a warning is a passed case with output. */
function outcomeOf({ verdict, detail, section, fix, evidence }: CheckResult): string {
  const exchanges = evidence.flatMap(({ request, response }) => [request, response]);
  const body = escaped([detail, `Section ${section}. Fix: ${fix}`, ...exchanges].join('\n\n'));
  if (verdict === 'fail') return `<failure message="${escaped(detail)}">${body}</failure>`;
  if (verdict === 'skip') return `<skipped message="${escaped(detail)}"/>`;
  return verdict === 'warn' ? `<system-out>Warning: ${body}</system-out>` : '';
}

export function asJunit(report: Report): string {
  const { fail, skip } = countVerdicts(report);
  const counts = `tests="${report.checks.length}" failures="${fail}" errors="0" skipped="${skip}"`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="tasuki check" ${counts}>`,
    `  <testsuite name="${escaped(report.url)}" ${counts}>`,
    ...report.checks.map(
      (check) => `    <testcase classname="a2a" name="${check.id}">${outcomeOf(check)}</testcase>`,
    ),
    '  </testsuite>',
    '</testsuites>',
    '',
  ].join('\n');
}

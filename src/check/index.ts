export type { CheckOptions } from './options.ts';
export type { CheckResult, Evidence, Report, Verdict } from './report.ts';
export { runChecks } from './run-checks.ts';

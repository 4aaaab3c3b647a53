export type { CheckOptions } from './options.ts';
export type { Report } from './report.ts';
export { runChecks } from './run-checks.ts';

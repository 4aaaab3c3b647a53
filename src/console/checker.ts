import type { Report } from '../check/report.ts';
import type { ConnectOptions } from '../client/options.ts';
import { A2AError } from '../protocol/errors.ts';

export type RunChecker = (
  url: string,
  options: { connect: ConnectOptions; readOnly: boolean; signal: AbortSignal },
) => Promise<Report>;

/** Runs the checker, one run at a time. Its code is loaded on first use. */
export function createChecker(): RunChecker {
  let running = false;
  return async (url, options) => {
    if (running)
      throw new A2AError('RESOURCE_EXHAUSTED', 'The checker is already running. Wait for it to end');
    running = true;
    try {
      return await (await import('../check/run-checks.ts')).runChecks(url, options);
    } finally {
      running = false;
    }
  };
}

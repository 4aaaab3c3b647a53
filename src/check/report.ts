export type Verdict = 'pass' | 'fail' | 'warn' | 'skip';

/** One exchange as text, shortened and with its secrets removed. */
export interface Evidence {
  request: string;
  response: string;
}

export interface CheckResult {
  id: string;
  title: string;
  /** The worst on any interface. */
  verdict: Verdict;
  /** Of the A2A 1.0 specification or of the drafts of 1.1, such as `3.1.5`. */
  section: string;
  /** What was seen and on which interfaces, a line for each finding. For a skip, the reason. */
  detail: string;
  fix: string;
  evidence: Evidence[];
}

/** `agent`, `detail` and `evidence` hold the agent's own text, which is untrusted. */
export interface Report {
  url: string;
  agent?: string;
  /** When the run began, in ISO 8601. */
  checkedAt?: string;
  checks: CheckResult[];
  /** The ids of tasks that the checker started and could not cancel. */
  leftRunning?: string[];
}

export function countVerdicts({ checks }: Report): Record<Verdict, number> {
  const counts = { pass: 0, fail: 0, warn: 0, skip: 0 };
  for (const { verdict } of checks) counts[verdict]++;
  return counts;
}

export function summaryOf(report: Report): string {
  const { pass, fail, warn, skip } = countVerdicts(report);
  return `${pass} passed, ${fail} failed, ${warn} warned, ${skip} skipped`;
}

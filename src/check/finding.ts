import type { Evidence, Verdict } from './report.ts';

export interface HasEvidence {
  evidence: Evidence;
}

/** What one check found in one place. */
export interface Finding {
  verdict: Verdict;
  detail: string;
  evidence: Evidence[];
  /** The interface, if it is about one. */
  via?: string;
}

const finding =
  (verdict: Verdict) =>
  (detail: string, ...seen: HasEvidence[]): Finding => ({
    verdict,
    detail,
    evidence: seen.map(({ evidence }) => evidence),
  });

export const [pass, fail, warn, skip] = [finding('pass'), finding('fail'), finding('warn'), finding('skip')];

/** Thrown to skip a check from any depth of calls. */
class Untestable extends Error {
  readonly finding: Finding;

  constructor(reason: string, ...seen: HasEvidence[]) {
    super(reason);
    this.finding = skip(reason, ...seen);
  }
}

export function untestable(reason: string, ...seen: HasEvidence[]): never {
  throw new Untestable(reason, ...seen);
}

export async function orSkip<Result>(attempt: () => Result | Promise<Result>): Promise<Result | Finding> {
  try {
    return await attempt();
  } catch (error) {
    if (error instanceof Untestable) return error.finding;
    throw error;
  }
}

/** A few of the problems, each once. */
export function listed(problems: string[], most = 5): string {
  const distinct = [...new Set(problems)];
  const rest = distinct.length > most ? [`and ${distinct.length - most} more`] : [];
  return [...distinct.slice(0, most), ...rest].join('; ');
}

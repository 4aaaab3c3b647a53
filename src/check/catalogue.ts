import { quote } from '../protocol/errors.ts';
import type { Check } from './check.ts';
import { SEVEN } from './checks/seven.ts';

/** In the order of the report. */
export const CHECKS: Check[] = [...SEVEN];

/** Throws a `TypeError` for a pattern that matches no id. */
export function chooseChecks(patterns?: string[]): Check[] {
  if (!patterns) return CHECKS;
  const chosen = patterns.flatMap((pattern) => {
    const expression = new RegExp(`^${pattern.replace(/[^\w*-]/g, ' ').replace(/\*+/g, '.*')}$`);
    const matches = CHECKS.filter(({ id }) => expression.test(id));
    if (matches.length === 0) throw new TypeError(`No check has the id ${quote(pattern)}`);
    return matches;
  });
  return CHECKS.filter((check) => chosen.includes(check));
}

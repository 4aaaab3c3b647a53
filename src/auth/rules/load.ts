import type { RuleSource, Rules } from './rules.ts';

/** CEL is loaded only if there are rules. */
export async function loadRules(sources: RuleSource[] | undefined): Promise<Rules | undefined> {
  return sources && (await import('./compile.ts')).compileRules(sources);
}

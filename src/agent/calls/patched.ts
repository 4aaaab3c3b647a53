import type { AgentRun } from '../run/agent-run.ts';

/**
 * False leaves no entry, so the calls around it replay as they did before it was added. True is committed before the
 * code gets it, in an entry, so code that lacks the patch cannot go past it.
 */
export function patched(run: AgentRun, name: string): Promise<boolean> {
  const { versioning, journal, output } = run;
  const value = versioning.patchValue(name) ?? run.isOnNewGround;
  if (value !== true) {
    versioning.keepPatchValue(name, value);
    output.remember();
    return Promise.resolve(value === 'retired');
  }
  return journal.perform({
    kind: 'patch',
    name,
    async start({ record }) {
      // The header must never say true without the entry, so they go in one commit.
      versioning.keepPatchValue(name, true);
      output.save(record);
      return { value: true };
    },
  });
}

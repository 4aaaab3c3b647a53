import type { AgentRun } from '../run/agent-run.ts';

/**
 * False leaves no entry, so the calls around it replay as they did before it was added. True is committed before the
 * code gets it, in an entry that later versions may leave out. An earlier version that leaves it out has diverged.
 */
export function patched(run: AgentRun, name: string): Promise<boolean> {
  const { versioning, journal, output } = run;
  if (!(versioning.patch(name) ?? run.isOnNewGround)) {
    versioning.setPatch(name, false);
    output.remember();
    return Promise.resolve(false);
  }
  return journal.perform({
    kind: 'patch',
    name,
    optionalFrom: run.services.deployedAt,
    async start({ entry, record }) {
      // This run may have marked it optional, which does not hold for every version.
      entry.optional = undefined;
      // The header must never say true without the entry, so they go in one commit.
      versioning.setPatch(name, true);
      output.save(record);
      return { value: true };
    },
  });
}

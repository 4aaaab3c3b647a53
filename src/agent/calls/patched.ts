import type { AgentRun } from '../run/agent-run.ts';

/**
 * False leaves no entry, so the calls around it replay as they did before it was added. True is committed before the
 * code gets it, in an entry that a replay does not wait for, so the call can later be taken out.
 */
export function patched(
  { versioning, journal, output, isOnNewGround }: AgentRun,
  name: string,
): Promise<boolean> {
  const isPatched = versioning.patch(name, isOnNewGround);
  output.remember();
  if (!isPatched) return Promise.resolve(false);
  return journal.perform({ kind: 'patch', name, optional: true, start: async () => ({ value: true }) });
}

import type { FileReader } from '../../files/reader.ts';
import { hasReason, quote } from '../../protocol/errors.ts';
import { parseOwner } from '../../protocol/service.ts';
import type { TurnInput } from '../../runtime/driver.ts';
import type { ReadOnlyStore } from '../../store/read-only.ts';
import type { TaskHead } from '../../store/task-store.ts';
import type { Log } from '../../support/log.ts';
import type { Agent } from '../define-agent.ts';
import { DelegatedTasks } from '../delegation/delegated-tasks.ts';
import type { StoredJournal } from '../journal/read.ts';
import { dryRun } from './dry-run.ts';
import { readTask } from './stored-task.ts';
import { Versioning } from './versioning.ts';

export interface Divergence {
  divergence: string;
  /** What a server with this code would do. */
  action: 'hold' | 'warn';
  /** The agent's version that last ran the task, if that is known. */
  lastVersion: string | undefined;
}

export interface Trial {
  /** Absent if the code fits. */
  diverged?: Divergence;
  /** What the replay could not check, each as a sentence. */
  unchecked: string[];
}

const ignore = () => {};
const SILENT: Log = { debug: ignore, info: ignore, warn: ignore, error: ignore };

const readsNoState = () => Promise.reject(new Error('A replay reads no state'));

function uncheckedIn({ header = {}, roots }: StoredJournal, { retiredPatches = [] }: Agent): string[] {
  if (roots.length === 0) return [];
  const unchecked = roots
    .filter(({ kind, entry, children }) => kind !== 'delegate' && !entry.outcome && children.length > 0)
    .map(({ kind }) => `The calls inside an unfinished ${kind} were not replayed`);
  const version = header.startedVersion === undefined ? 'unknown' : quote(header.startedVersion);
  for (const name of retiredPatches)
    if (!Object.hasOwn(header.patches ?? {}, name))
      unchecked.push(
        `There is no record of the retired patch ${quote(name)}. If the starting version (${version}) is older than the patch, the new path may be wrong`,
      );
  return [...new Set(unchecked)];
}

/** Replays a stored task with an agent's code. Gives nothing if the task has been deleted. */
export async function tryCode(
  agent: Agent,
  { store, files }: { store: ReadOnlyStore; files: FileReader },
  head: TaskHead,
): Promise<Trial | undefined> {
  const stored = await readTask(store, head.id).catch((error) =>
    hasReason(error, 'TASK_NOT_FOUND') ? undefined : Promise.reject(error),
  );
  if (!stored) return undefined;
  const { caller: id, scheme, issuer, tenant } = parseOwner(head.owner);
  // A task that paused in an earlier format has no stored input.
  const input = ((await store.turnInput(head)) as TurnInput | null) ?? {
    caller: { id, scheme, issuer, scopes: [], claims: {} },
    tenant,
    extensions: [],
  };
  const services = {
    agent,
    store: { ...store, conversationValue: readsNoState, findSend: readsNoState },
    files,
    fileHost() {
      throw new Error('A replay stores no file');
    },
    log: SILENT,
    delegatedTasks: new DelegatedTasks(SILENT),
    metering: { hasBudget: false, add: async () => {}, refusalFor: async () => undefined },
    assertionFor: () => Promise.reject(new Error('A replay calls no other agent')),
    callbackUrl: () => Promise.reject(new Error('A replay makes no callback URL')),
  };
  const divergence = await dryRun(services, { ...head, input }, stored, { strict: true });
  if (divergence === undefined) return { unchecked: uncheckedIn(stored.journal, agent) };
  const versioning = new Versioning(agent, stored, input.version);
  return {
    diverged: { divergence, action: versioning.policy, lastVersion: versioning.stored.version },
    unchecked: [],
  };
}

import { Readable } from 'node:stream';
import type { Agent } from '../../agent/define-agent.ts';
import { type Divergence, tryCode } from '../../agent/run/try-code.ts';
import { openStorage } from '../../files/open-storage.ts';
import { FileReader, STORE_NAME_SETTING } from '../../files/reader.ts';
import { describeState, isTerminal, TASK_STATES } from '../../protocol/task-state.ts';
import { loadAgent } from '../../server/agents/load-agent.ts';
import { resolveAgents, type ServedAgent } from '../../server/agents/served-agents.ts';
import { readConfigFile } from '../../server/options/config-file.ts';
import { readOptions, serveSchema } from '../../server/options/options.ts';
import { openReadOnly } from '../../store/open-store.ts';
import type { ReadOnlyStore } from '../../store/read-only.ts';
import type { ListPosition, TaskHead } from '../../store/task-store.ts';
import { asUsage, EXIT, reportFailure } from '../exit.ts';
import { print, printJson, remark } from '../output.ts';
import { MODULES } from '../run-server.ts';

interface ReplayFlags {
  config?: string;
  store?: string;
  output: 'text' | 'json';
}

interface Report {
  /** How many tasks were replayed. */
  replayed: number;
  divergences: (Divergence & { taskId: string; agent: string; state: string })[];
  /** How many unfinished tasks belong to each agent id that was not given. */
  otherAgents: Record<string, number>;
}

/** A replay that diverges waits a second or two to be sure, so many run at once. */
const CONCURRENCY = 64;
const PAGE_SIZE = 500;

async function* unfinishedTasks(store: ReadOnlyStore): AsyncGenerator<TaskHead> {
  // A task may change its state while the pages are read.
  const seen = new Set<string>();
  for (const state of TASK_STATES.filter((one) => !isTerminal(one))) {
    let after: ListPosition | undefined;
    do {
      const page = await store.overview({ state, after, limit: PAGE_SIZE });
      yield* page.tasks.filter(({ id }) => !seen.has(id) && seen.add(id));
      after = page.next;
    } while (after);
  }
}

async function replayAll(store: ReadOnlyStore, files: FileReader, served: ServedAgent[]): Promise<Report> {
  // An executor or a gateway has no journal.
  const agents = new Map<string, Agent | undefined>(
    served.map((one) => [one.id, 'agent' in one && !one.agent.executor ? one.agent : undefined]),
  );
  const others = new Map<string, number>();
  const report: Report = { replayed: 0, divergences: [], otherAgents: {} };
  async function replayOne(head: TaskHead): Promise<void> {
    const agent = agents.get(head.agent);
    if (!agents.has(head.agent)) others.set(head.agent, (others.get(head.agent) ?? 0) + 1);
    if (!agent) return;
    const found = await tryCode(agent, { store, files }, head);
    report.replayed++;
    if (found)
      report.divergences.push({
        taskId: head.id,
        agent: agent.id,
        state: describeState(head.state),
        ...found,
      });
  }
  await Readable.from(unfinishedTasks(store)).forEach(replayOne, { concurrency: CONCURRENCY });
  return { ...report, otherAgents: Object.fromEntries(others) };
}

function printReport({ replayed, divergences, otherAgents }: Report): void {
  for (const { taskId, agent, state, divergence, action } of divergences) {
    const result = action === 'hold' ? 'It would be put on hold' : 'It would go on, with a warning';
    print(`Task ${taskId} of ${agent} (${state})\n  ${divergence}.\n  ${result}.\n`);
  }
  print(`The code fits ${replayed - divergences.length} of ${replayed} unfinished tasks\n`);
  for (const [id, count] of Object.entries(otherAgents))
    remark(
      `Not replayed: ${count} of the agent ${JSON.stringify(id)}. If that agent was renamed, set its id to the old name to keep its tasks.`,
    );
}

async function replay(file: string | undefined, { config, output, ...flags }: ReplayFlags): Promise<number> {
  const { store, served, settings } = await asUsage(async () => {
    const settings = readOptions(serveSchema, {
      ...(config === undefined ? {} : readConfigFile(config)),
      ...flags,
    });
    if (file === undefined && !settings.agents)
      throw new Error('Name the file of the agent: tasuki replay agent.ts');
    const root = file === undefined ? undefined : await loadAgent(file, MODULES);
    const served = await resolveAgents(root, settings.agents, MODULES);
    return { served, settings, store: await openReadOnly(settings.store) };
  });
  const files = new FileReader({
    rows: store.files,
    storage: await openStorage(settings.files, settings.store),
    settings: settings.files,
    storeName: await store.files.setting(STORE_NAME_SETTING),
  });
  const report = await replayAll(store, files, served).finally(() => store.close());
  if (output === 'json') printJson(report);
  else printReport(report);
  return report.divergences.length > 0 ? EXIT.failed : EXIT.ok;
}

export async function replayCommand(file: string | undefined, flags: ReplayFlags): Promise<void> {
  const code = await replay(file, flags).catch(reportFailure);
  // Connections and timers that the agent's module opened would keep the process alive.
  process.stdout.write('', () => process.exit(code));
}

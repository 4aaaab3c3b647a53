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
  ignoreOtherAgents?: boolean;
  output: 'text' | 'json';
}

interface Report {
  /** How many tasks were replayed. */
  replayed: number;
  divergences: (Divergence & { taskId: string; agent: string; state: string })[];
  /** The tasks that fit as far as a replay can tell, with what it could not check. */
  unchecked: { taskId: string; agent: string; reason: string }[];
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
  const report: Report = { replayed: 0, divergences: [], unchecked: [], otherAgents: {} };
  async function replayOne(head: TaskHead): Promise<void> {
    const agent = agents.get(head.agent);
    if (!agents.has(head.agent)) others.set(head.agent, (others.get(head.agent) ?? 0) + 1);
    if (!agent) return;
    const trial = await tryCode(agent, { store, files }, head);
    if (!trial) return;
    report.replayed++;
    const task = { taskId: head.id, agent: agent.id };
    if (trial.diverged)
      report.divergences.push({ ...task, state: describeState(head.state), ...trial.diverged });
    for (const reason of trial.unchecked) report.unchecked.push({ ...task, reason });
  }
  await Readable.from(unfinishedTasks(store)).forEach(replayOne, { concurrency: CONCURRENCY });
  return { ...report, otherAgents: Object.fromEntries(others) };
}

function printUnchecked(unchecked: Report['unchecked']): void {
  const counts = new Map<string, number>();
  for (const { agent, reason } of unchecked) {
    const line = `of the agent ${JSON.stringify(agent)}. ${reason}.`;
    counts.set(line, (counts.get(line) ?? 0) + 1);
  }
  for (const [line, count] of counts) remark(`Not fully checked: ${count} ${line}`);
}

function printReport({ replayed, divergences, unchecked, otherAgents }: Report): void {
  for (const { taskId, agent, state, divergence, action } of divergences) {
    const result = action === 'hold' ? 'It would be put on hold' : 'It would go on, with a warning';
    print(`Task ${taskId} of ${agent} (${state})\n  ${divergence}.\n  ${result}.\n`);
  }
  print(`The code fits ${replayed - divergences.length} of ${replayed} unfinished tasks\n`);
  printUnchecked(unchecked);
  for (const [id, count] of Object.entries(otherAgents))
    remark(
      `Not replayed: ${count} of the agent ${JSON.stringify(id)}. If that agent was renamed, set its id to the old name to keep its tasks. If another deployment runs it, pass --ignore-other-agents.`,
    );
}

async function replay(
  file: string | undefined,
  { config, output, ignoreOtherAgents, ...flags }: ReplayFlags,
): Promise<number> {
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
  if (ignoreOtherAgents) report.otherAgents = {};
  if (output === 'json') printJson(report);
  else printReport(report);
  const strandsTasks = Object.keys(report.otherAgents).length > 0;
  return report.divergences.length > 0 || strandsTasks ? EXIT.failed : EXIT.ok;
}

export async function replayCommand(file: string | undefined, flags: ReplayFlags): Promise<void> {
  const code = await replay(file, flags).catch(reportFailure);
  // Connections and timers that the agent's module opened would keep the process alive.
  process.stdout.write('', () => process.exit(code));
}

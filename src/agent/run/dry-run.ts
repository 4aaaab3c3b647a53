import { noRetry } from '../../store/retry.ts';
import type { CallRecord } from '../journal/format.ts';
import { AgentCode } from '../task-handle.ts';
import { AgentRun, type AgentServices, type TaskFacts } from './agent-run.ts';
import type { StoredTask } from './stored-task.ts';

const TIME_LIMIT_MS = 90_000;

interface DryRunOptions {
  /** Whether the first divergence ends the run. Otherwise the calls that are missing are skipped. */
  strict: boolean;
  /** Whether to run a call's work for the sake of the calls inside it. Those are replayed too. */
  mustEnter?(record: CallRecord): boolean;
  /** Runs once the replay is over, before the code is let go. */
  after?(): Promise<void>;
}

/** Runs an agent's code over a task's journal. It starts no step and writes nothing. Gives the divergence, if there is one. */
export async function dryRun(
  services: AgentServices,
  task: TaskFacts,
  stored: StoredTask,
  { strict, mustEnter, after }: DryRunOptions,
): Promise<string | undefined> {
  let finish!: (divergence?: string) => void;
  const finished = new Promise<string | undefined>((resolve) => (finish = resolve));
  const ignore = async () => {};
  const run: AgentRun = new AgentRun(services, task, stored, {
    hasTurn: true,
    replayOnly: true,
    strict,
    mustEnter,
    replayed: () => finish(),
    diverged: (divergence) => strict && finish(divergence),
    failed: (error) => finish(`The replay failed: ${error}`),
    withStore: noRetry,
    ended: async () => run.journal.wake(),
    ...{ warn: ignore, ambiguous: ignore, needsTurn: ignore, resolveWait: ignore, idle: ignore },
  });
  const code = new AgentCode(run);
  const timer = setTimeout(finish, TIME_LIMIT_MS, 'The code did not come to the recorded calls in time');
  if (strict && code.missingCode) finish(code.missingCode);
  else if (run.journal.replaying) void code.run();
  else finish();
  const divergence = await finished;
  clearTimeout(timer);
  await after?.();
  run.stop();
  const { ending } = run;
  return divergence && ending && 'error' in ending ? `${divergence}. It threw: ${ending.error}` : divergence;
}

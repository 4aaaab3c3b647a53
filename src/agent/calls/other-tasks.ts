import { isTerminal } from '../../protocol/task-state.ts';
import type { Task } from '../../protocol/types.ts';
import { otherTasksKey } from '../journal/format.ts';
import type { AgentRun } from '../run/agent-run.ts';

/** A finished task never changes, so its id is enough. */
type Seen = (string | Task)[];

/**
 * Gives a replay the tasks as the code first saw them, less any that have been deleted. These reads have no effects,
 * so they are memos and not calls: code may add or drop one without diverging.
 */
export async function readOtherTasks(
  run: AgentRun,
  name: string,
  readNow: () => Promise<Task[]>,
): Promise<Task[]> {
  const { journal, memos, output, services } = run;
  // What an enclosing call made of the tasks is recorded in its outcome.
  if (journal.context.parent) return run.withStore(readNow);
  const key = otherTasksKey(name, journal.context.scope.count(name));
  const seen = (memos.get(key) as { tasks: Seen } | undefined)?.tasks;
  if (seen) {
    const reads = seen.map(async (task) =>
      typeof task === 'string'
        ? (await run.withStore(() => services.store.read(task, { artifacts: true })))?.task
        : task,
    );
    return (await Promise.all(reads)).filter((task) => task !== undefined);
  }
  const tasks = await run.withStore(readNow);
  const toKeep: Seen = tasks.map((task) => (isTerminal(task.status.state) ? task.id : structuredClone(task)));
  output.remember([key, { tasks: toKeep }]);
  return tasks;
}

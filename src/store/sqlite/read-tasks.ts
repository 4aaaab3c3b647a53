import { completePage, readFromLog } from '../from-log.ts';
import { headOf } from '../rows.ts';
import type { TaskStore } from '../task-store.ts';
import { type Database, inSnapshot } from './driver.ts';
import { prepareListTasks } from './list-tasks.ts';
import { prepareOverview } from './overview.ts';
import { prepareLogReads, prepareMeasureTask, prepareReadMemos } from './read-log.ts';
import { prepareFindTask } from './task-rows.ts';

/** The reads that work in every released format. */
export function prepareTaskReads(
  db: Database,
): Pick<TaskStore, 'head' | 'read' | 'list' | 'overview' | 'events' | 'eventsAt' | 'memos'> {
  const findTask = prepareFindTask(db);
  const measureTask = prepareMeasureTask(db);
  const listTasks = prepareListTasks(db);
  const overview = prepareOverview(db);
  const log = prepareLogReads(db);
  const readMemos = prepareReadMemos(db);
  return {
    async head(taskId) {
      const row = findTask(taskId);
      return row && headOf(row);
    },
    async read(taskId, view) {
      const found = inSnapshot(db, () => {
        const row = findTask(taskId);
        return row && { head: headOf(row), task: measureTask(row, view).fold() };
      });
      return found && { head: found.head, task: found.task ?? (await readFromLog(log, found.head, view)) };
    },
    async list(query) {
      const { page, ...rest } = inSnapshot(db, () => listTasks(query));
      return { tasks: await completePage(log, page, query), ...rest };
    },
    overview: async (query) => inSnapshot(db, () => overview(query)),
    ...log,
    memos: async (taskId, name) => readMemos(taskId, name),
  };
}

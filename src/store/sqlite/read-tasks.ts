import { headOf } from '../rows.ts';
import type { TaskStore } from '../task-store.ts';
import { type Database, inSnapshot } from './driver.ts';
import { prepareListTasks } from './list-tasks.ts';
import { prepareOverview } from './overview.ts';
import { prepareFoldTask, prepareReadEvents, prepareReadMemos } from './read-log.ts';
import { prepareFindTask } from './task-rows.ts';

/** The reads that work in every released format. */
export function prepareTaskReads(
  db: Database,
): Pick<TaskStore, 'head' | 'read' | 'list' | 'overview' | 'events' | 'memos'> {
  const findTask = prepareFindTask(db);
  const foldTask = prepareFoldTask(db);
  const listTasks = prepareListTasks(db);
  const overview = prepareOverview(db);
  const readEvents = prepareReadEvents(db);
  const readMemos = prepareReadMemos(db);
  return {
    async head(taskId) {
      const row = findTask(taskId);
      return row && headOf(row);
    },
    read: async (taskId, view) =>
      inSnapshot(db, () => {
        const row = findTask(taskId);
        return row && { head: headOf(row), task: foldTask(row, view).task };
      }),
    list: async (query) => inSnapshot(db, () => listTasks(query)),
    overview: async (query) => inSnapshot(db, () => overview(query)),
    events: async (taskId, afterSeq, maxBytes) => readEvents(taskId, afterSeq, maxBytes),
    memos: async (taskId, name) => readMemos(taskId, name),
  };
}

import type { FileStore } from '../store/file-store.ts';
import type { TaskStore } from '../store/task-store.ts';
import { checkMarker } from './marker.ts';
import type { Storage } from './storage.ts';

const BATCH = 20;

/** Removes what has expired: unused uploads, writes that were cut off, and the files of deleted tasks. Any replica may. */
export async function sweep(rows: FileStore, storage: Storage, goOn = () => true): Promise<void> {
  for (let due = await rows.expired(BATCH); due.length > 0 && goOn(); due = await rows.expired(BATCH)) {
    await checkMarker(rows, storage);
    const removals = due.map(async ({ id, isWhole }) => {
      if (!(await rows.markDeleted(id))) return;
      await storage.remove(id, isWhole);
      await rows.delete(id);
    });
    await Promise.allSettled(removals);
    await Promise.all(removals);
  }
}

/** To be called once the owner's tasks are erased. Gives the number of files. */
export async function eraseFiles(store: TaskStore, storage: Storage, owner: string): Promise<number> {
  const count = await store.files.erase(owner);
  if (count === 0) return 0;
  // Erasing again makes SQLite overwrite the rows that held the files' names.
  await sweep(store.files, storage).finally(() => store.erase(owner, BATCH));
  return count;
}

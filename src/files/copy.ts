import { listFiles } from '../store/sqlite/backup.ts';
import { describeMissingMarker, hasMarker, MARKER_SETTING, writeMarker } from './marker.ts';
import { readExactly, type Storage } from './storage.ts';

/**
 * Copies the files that the SQLite store at `path` lists and `to` lacks, and gives how many there were.
 * The marker goes last, so that no server uses a copy that was cut off. If `path` is a backup, `livePath` is the store
 * that it was made from, whose server may delete a file meanwhile.
 */
export async function copyFiles(
  path: string,
  from: Storage,
  to: Storage,
  livePath?: string,
): Promise<number> {
  const { value: marker, files } = listFiles(path, MARKER_SETTING);
  if (marker === undefined) return 0;
  const hasCopy = await hasMarker(to, marker);
  if (!(await hasMarker(from, marker))) {
    if (hasCopy) return 0;
    throw new Error(describeMissingMarker(from, marker));
  }
  let count = 0;
  for (const { id, size } of files) {
    if (hasCopy && (await to.sizeOf(id)) === size) continue;
    try {
      await to.write(id, readExactly(from, id, 0, size));
      count++;
    } catch (error) {
      await to.remove(id, false);
      if (!livePath || listFiles(livePath, MARKER_SETTING).files.some((file) => file.id === id)) throw error;
    }
  }
  if (!hasCopy) await writeMarker(to, marker);
  return count;
}

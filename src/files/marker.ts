/**
 * A store's files are all in one place. The first write leaves an empty marker there, and the store keeps its name.
 * A server that does not find the marker has another folder or bucket, and must neither store nor delete a file.
 */
import { randomBytes } from 'node:crypto';
import { A2AError } from '../protocol/errors.ts';
import type { FileReads } from '../store/file-store.ts';
import { noRetry, type Retry, retrying } from '../store/retry.ts';
import type { TaskStore } from '../store/task-store.ts';
import { chunksOf } from '../support/bytes.ts';
import type { Storage } from './storage.ts';

export const MARKER_SETTING = 'files.marker';

export const hasMarker = async (storage: Storage, marker: string) =>
  (await storage.sizeOf(marker)) !== undefined;

export const writeMarker = (storage: Storage, marker: string) => storage.write(marker, chunksOf(''));

export function describeMissingMarker({ location }: Storage, marker: string): string {
  return `${location} does not hold this store's files, since it lacks ${marker}. Replicas need files.s3, or a files.folder that all of them share. If the files have moved, bring them here with that marker. If they are lost, make an empty file of that name`;
}

/** Resolves to false if the store has never had a file. The paths are for the log, and not for the caller. */
export async function checkMarker(rows: FileReads, storage: Storage): Promise<boolean> {
  const marker = await rows.setting(MARKER_SETTING);
  if (marker === undefined || (await hasMarker(storage, marker))) return marker !== undefined;
  throw new A2AError(
    'UNAVAILABLE',
    "This server's file storage is not the one that holds its store's files. Replicas need shared storage: files.s3, or one files.folder",
    { cause: new Error(describeMissingMarker(storage, marker)) },
  );
}

/** The marker is written before the store names it, so a crash or a race leaves no name without its marker. */
export async function claimStorage(
  store: TaskStore,
  storage: Storage,
  retry: Retry = noRetry,
): Promise<void> {
  const rows = retrying(store.files, retry);
  if (await checkMarker(rows, storage)) return;
  const marker = `marker-${randomBytes(8).toString('hex')}`;
  await writeMarker(storage, marker);
  if ((await retry(() => store.initSetting(MARKER_SETTING, marker))) === marker) return;
  await storage.remove(marker, true);
  await checkMarker(rows, storage);
}

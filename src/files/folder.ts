import { createReadStream } from 'node:fs';
import { mkdir, open, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { keepOutOfGit } from '../support/keep-out-of-git.ts';
import type { Storage } from './storage.ts';

const READ_BYTES = 256 * 1024;

const isMissing = ({ code }: NodeJS.ErrnoException) => code === 'ENOENT' || code === 'ENOTDIR';

/** A new name is durable only once its folder is synced. Windows cannot sync a folder, and need not. */
async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

/** The folder is made at the first write, so a server that stores no file needs no writable disk. */
export function folderStorage(path: string, { isTemporary = false } = {}): Storage {
  const location = resolve(path);
  const partial = (key: string) => join(location, `${key}.part`);
  return {
    location,
    async write(key, chunks) {
      if (basename(dirname(location)) === '.tasuki') keepOutOfGit(dirname(location));
      if (await mkdir(location, { recursive: true, mode: 0o700 })) await syncFolder(dirname(location));
      const file = await open(partial(key), 'w', 0o600);
      try {
        await writeFile(file, chunks);
        if (!isTemporary) await file.sync();
      } finally {
        await file.close();
      }
      await rename(partial(key), join(location, key));
      if (!isTemporary) await syncFolder(location);
    },
    sizeOf: (key) =>
      stat(join(location, key)).then(
        ({ size }) => size,
        (error) => (isMissing(error) ? undefined : Promise.reject(error)),
      ),
    async *read(key, start, end) {
      yield* createReadStream(join(location, key), { start, end: end - 1, highWaterMark: READ_BYTES });
    },
    async remove(key, isWhole) {
      if (!isWhole) await rm(partial(key), { force: true });
      await rm(join(location, key), { force: true });
    },
    close: async () => (isTemporary ? rm(location, { recursive: true, force: true }) : undefined),
  };
}

import { copyFileSync, existsSync, rmSync } from 'node:fs';
import { copyFiles } from '../../files/copy.ts';
import { folderStorage } from '../../files/folder.ts';
import { defaultFolderOf, openStorage } from '../../files/open-storage.ts';
import { eraseFiles } from '../../files/sweep.ts';
import { ownerOf } from '../../protocol/service.ts';
import { inBatches } from '../../runtime/scheduler/housekeeping.ts';
import { TOKEN_SETTING, tokenFileOf } from '../../server/access/authentication.ts';
import { readConfigFile } from '../../server/options/config-file.ts';
import { readTextFile } from '../../server/options/files.ts';
import { readOptions, serveSchema } from '../../server/options/options.ts';
import { keyFileOf, resealer } from '../../server/services/webhook-keys.ts';
import { copyToPostgres } from '../../store/copy.ts';
import { isPostgresUrl, openStore } from '../../store/open-store.ts';
import { hasStore } from '../../store/postgres/pool.ts';
import { backUp } from '../../store/sqlite/backup.ts';
import { asUsage, UsageError } from '../exit.ts';
import { print, remark } from '../output.ts';

export interface StoreFlags {
  store?: string;
  config?: string;
}

/** The store and the settings for files that `tasuki serve` would use with these flags. */
export function settingsOf({ store, config }: StoreFlags) {
  return asUsage(async () => {
    const given = config === undefined ? {} : readConfigFile(config);
    const settings = readOptions(serveSchema, { store: given.store, files: given.files });
    return { store: store ?? settings.store, files: settings.files };
  });
}

function requireFile(store: string): void {
  if (!existsSync(store)) throw new UsageError(`There is no store at ${store}`);
}

export async function backupCommand(target: string, flags: StoreFlags): Promise<void> {
  const { store, files } = await settingsOf(flags);
  if (isPostgresUrl(store)) throw new UsageError('This backs up a SQLite file. For PostgreSQL, use pg_dump');
  requireFile(store);
  const folder = defaultFolderOf(target);
  const [key, keyCopy] = [keyFileOf(store), keyFileOf(target)];
  for (const path of [target, folder, keyCopy])
    if (existsSync(path)) throw new UsageError(`${path} exists, and a backup overwrites nothing`);
  backUp(store, target);
  const storage = await openStorage(files, store);
  const count = await copyFiles(target, storage, folderStorage(folder), store)
    .catch((error) => {
      for (const path of [target, folder]) rmSync(path, { recursive: true, force: true });
      throw error;
    })
    .finally(() => storage.close());
  const [token, copy] = [tokenFileOf(store), tokenFileOf(target)];
  if (existsSync(token) && !existsSync(copy)) copyFileSync(token, copy);
  print(`Backed up ${store} to ${target}${count > 0 ? `, and ${count} files to ${folder}` : ''}\n`);
  if (!existsSync(key)) return;
  copyFileSync(key, keyCopy);
  print(`The key to its webhooks is in ${keyCopy}. Keep the two together\n`);
}

export async function copyCommand(from: string, to: string, flags: StoreFlags): Promise<void> {
  if (isPostgresUrl(from) || !isPostgresUrl(to))
    throw new UsageError('The copy goes from a SQLite file to a postgres:// URL');
  requireFile(from);
  const { push } = await asUsage(async () =>
    readOptions(serveSchema, { push: flags.config && readConfigFile(flags.config).push }),
  );
  const { counts, reseal } = resealer(from, push === false ? undefined : push.encryptionKeys);
  const tokenFile = tokenFileOf(from);
  const settings: Record<string, string> = existsSync(tokenFile)
    ? { [TOKEN_SETTING]: readTextFile(tokenFile, 'the token').trim() }
    : {};
  const storage = await openStorage((await settingsOf(flags)).files, to);
  const count = await copyFiles(from, folderStorage(defaultFolderOf(from)), storage).finally(() =>
    storage.close(),
  );
  if (count > 0) print(`Copied ${count} files to ${storage.location}\n`);
  print(`Copied ${await copyToPostgres(from, to, settings, reseal)} tasks\n`);
  if (counts.inClear > 0)
    remark(`${counts.inClear} webhooks are stored in clear, since --config gives no push.encryptionKeys`);
  if (counts.unread > 0)
    remark(
      `${counts.unread} webhooks are under a key that is not here. Replicas need it in push.encryptionKeys`,
    );
}

export async function eraseCommand(
  id: string,
  flags: StoreFlags & { scheme: string; issuer?: string },
): Promise<void> {
  const { store: location, files } = await settingsOf(flags);
  if (!isPostgresUrl(location)) requireFile(location);
  if (!flags.issuer && ['jwt', 'mtls'].includes(flags.scheme))
    throw new UsageError(`A ${flags.scheme} caller needs --issuer`);
  if (isPostgresUrl(location) && !(await hasStore(location)))
    throw new UsageError('That database has no Tasuki store');
  const store = await openStore(location);
  const storage = await openStorage(files, location);
  try {
    const owner = ownerOf({ ...flags, id });
    const count = await inBatches((limit) => store.erase(owner, limit));
    print(`Erased ${count} tasks from ${isPostgresUrl(location) ? 'the database' : location}\n`);
    const fileCount = await eraseFiles(store, storage, owner);
    if (fileCount > 0) print(`Erased ${fileCount} files from ${storage.location}\n`);
    if (count + fileCount === 0)
      remark(
        "The id, scheme and issuer must be exact. An issuer is a token's iss, or for mtls a name such as CN=ca",
      );
  } finally {
    await Promise.all([store.close(), storage.close()]);
  }
}

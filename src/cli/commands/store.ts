import { copyFileSync, existsSync } from 'node:fs';
import { ownerOf } from '../../protocol/service.ts';
import { inBatches } from '../../runtime/scheduler/housekeeping.ts';
import { TOKEN_SETTING, tokenFileOf } from '../../server/access/authentication.ts';
import { readConfigFile } from '../../server/options/config-file.ts';
import { readTextFile } from '../../server/options/files.ts';
import { DEFAULT_STORE } from '../../server/options/options.ts';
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

/** The store that `tasuki serve` would use with these flags. */
export function storeOf({ store, config }: StoreFlags): Promise<string> {
  return asUsage(
    async () => store ?? (config === undefined ? undefined : readConfigFile(config).store) ?? DEFAULT_STORE,
  );
}

function requireFile(store: string): void {
  if (!existsSync(store)) throw new UsageError(`There is no store at ${store}`);
}

export async function backupCommand(target: string, flags: StoreFlags): Promise<void> {
  const store = await storeOf(flags);
  if (isPostgresUrl(store)) throw new UsageError('This backs up a SQLite file. For PostgreSQL, use pg_dump');
  requireFile(store);
  if (existsSync(target)) throw new UsageError(`${target} exists, and a backup overwrites nothing`);
  backUp(store, target);
  const [token, copy] = [tokenFileOf(store), tokenFileOf(target)];
  if (existsSync(token) && !existsSync(copy)) copyFileSync(token, copy);
  print(`Backed up ${store} to ${target}\n`);
}

export async function copyCommand(from: string, to: string): Promise<void> {
  if (isPostgresUrl(from) || !isPostgresUrl(to))
    throw new UsageError('The copy goes from a SQLite file to a postgres:// URL');
  requireFile(from);
  const tokenFile = tokenFileOf(from);
  const settings: Record<string, string> = existsSync(tokenFile)
    ? { [TOKEN_SETTING]: readTextFile(tokenFile, 'the token').trim() }
    : {};
  print(`Copied ${await copyToPostgres(from, to, settings)} tasks\n`);
}

export async function eraseCommand(
  id: string,
  flags: StoreFlags & { scheme: string; issuer?: string },
): Promise<void> {
  const location = await storeOf(flags);
  if (!isPostgresUrl(location)) requireFile(location);
  if (!flags.issuer && ['jwt', 'mtls'].includes(flags.scheme))
    throw new UsageError(`A ${flags.scheme} caller needs --issuer`);
  if (isPostgresUrl(location) && !(await hasStore(location)))
    throw new UsageError('That database has no Tasuki store');
  const store = await openStore(location);
  try {
    const count = await inBatches((limit) => store.erase(ownerOf({ ...flags, id }), limit));
    print(`Erased ${count} tasks from ${isPostgresUrl(location) ? 'the database' : location}\n`);
    if (count === 0)
      remark(
        "The id, scheme and issuer must be exact. An issuer is a token's iss, or for mtls a name such as CN=ca",
      );
  } finally {
    await store.close();
  }
}

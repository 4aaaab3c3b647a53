import { copyFileSync, existsSync } from 'node:fs';
import { ownerOf } from '../../protocol/service.ts';
import { inBatches } from '../../runtime/housekeeping.ts';
import { TOKEN_SETTING, tokenFileOf } from '../../server/authentication.ts';
import { readTextFile } from '../../server/files.ts';
import { copyToPostgres } from '../../store/copy.ts';
import { isPostgresUrl, openStore } from '../../store/open-store.ts';
import { hasStore } from '../../store/postgres/pool.ts';
import { backUp } from '../../store/sqlite/backup.ts';
import { UsageError } from '../exit.ts';
import { print } from '../output.ts';

function requireFile(store: string): void {
  if (!existsSync(store)) throw new UsageError(`There is no store at ${store}`);
}

export function backupCommand(target: string, { store }: { store: string }): void {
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
  flags: { store: string; scheme: string; issuer?: string },
): Promise<void> {
  if (!isPostgresUrl(flags.store)) requireFile(flags.store);
  if (!flags.issuer && ['jwt', 'mtls'].includes(flags.scheme))
    throw new UsageError(`A ${flags.scheme} caller needs --issuer`);
  if (isPostgresUrl(flags.store) && !(await hasStore(flags.store)))
    throw new UsageError('That database has no Tasuki store');
  const store = await openStore(flags.store);
  try {
    print(`Erased ${await inBatches((limit) => store.erase(ownerOf({ ...flags, id }), limit))} tasks\n`);
  } finally {
    await store.close();
  }
}

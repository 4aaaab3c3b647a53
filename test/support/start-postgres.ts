import { folderWith, startPostgres } from './postgres.js';

/** One cluster for the whole run. Tests that crash their database start their own. */
export async function setup({ provide }) {
  for (const program of ['initdb', 'pgbouncer'].filter((name) => !folderWith(name))) {
    if (process.env.REQUIRE_POSTGRES) throw new Error(`${program} is not installed`);
    console.warn(`${program} is not installed, so the tests that need it are left out.`);
  }
  if (!folderWith('initdb')) return undefined;
  const { url, remove } = await startPostgres({ fsync: false });
  provide('postgres', url);
  return remove;
}

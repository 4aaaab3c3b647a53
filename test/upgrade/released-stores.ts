import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openDatabase } from '../../src/store/sqlite/driver.ts';
import { ROOT, tempFolder } from '../support/folders.ts';
import { sql } from '../support/postgres.js';
import { newDatabase, POSTGRES } from '../support/stores.ts';

const FOLDER = join(ROOT, 'test/fixtures/released');
const read = (name) => readFileSync(join(FOLDER, name), 'utf8');

/** The stored webhook names a port that is no longer ours. */
const moveWebhook = (table, { origins }, origin) =>
  `UPDATE ${table} SET origin = replace(origin, '${origins.webhook}', '${origin}'),
     config = replace(config, '${origins.webhook}', '${origin}')`;

function released(name, file, load) {
  const record = JSON.parse(read(`${file}.json`));
  return { name, ...record, create: (webhookOrigin) => load(record, webhookOrigin) };
}

const sqlite = released('SQLite', 'sqlite', async (record, origin) => {
  const path = join(tempFolder(), 'tasks.db');
  copyFileSync(join(FOLDER, 'sqlite.db'), path);
  const db = openDatabase(path);
  db.exec(moveWebhook('webhooks', record, origin));
  db.close();
  return path;
});

const postgres = released('PostgreSQL', 'postgres', async (record, origin) => {
  const url = await newDatabase();
  await sql(url, read('postgres.sql'));
  await sql(url, moveWebhook('tasuki_webhooks', record, origin));
  return url;
});

/** `create` gives the `store` option for a copy that is still in format 2, and whose webhook is at the given origin. */
export const RELEASED_STORES = POSTGRES ? [sqlite, postgres] : [sqlite];

import type { Query } from '../query.ts';
import { DELETE_TASKS } from './delete-tasks.ts';
import { HAS_UNFINISHED_RETRY } from './has-unfinished-retry.ts';
import { PUT_WEBHOOK } from './put-webhook.ts';
import { UPDATE_COUNTS } from './update-counts.ts';
import { UPSERT_WEBHOOK } from './upsert-webhook.ts';
import { WRITE_BATCH } from './write-batch.ts';
import { WRITE_EXTRAS } from './write-extras.ts';

const FUNCTIONS = [
  UPDATE_COUNTS,
  UPSERT_WEBHOOK,
  PUT_WEBHOOK,
  WRITE_EXTRAS,
  WRITE_BATCH,
  DELETE_TASKS,
  HAS_UNFINISHED_RETRY,
];

/** Runs under the migration lock. It never drops a function, since a replica of another build may still call it. */
export async function installFunctions(query: Query): Promise<void> {
  const installed = await query<{ proname: string }>(
    'SELECT proname FROM pg_proc WHERE proname = ANY ($1) AND pg_function_is_visible(oid)',
    [FUNCTIONS.map(({ name }) => name)],
  );
  for (const { name, sql } of FUNCTIONS)
    if (!installed.some(({ proname }) => proname === name)) await query(sql);
}

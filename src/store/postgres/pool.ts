import pg from 'pg';
import { messageOf } from '../../protocol/errors.ts';
import { parseUrl } from '../../support/urls.ts';
import { storeUnavailable } from '../task-store.ts';
import { installFunctions } from './functions/install.ts';
import { migrate } from './migrate.ts';
import type { Query } from './query.ts';

const CONNECTIONS = 10;
const CONNECT_TIMEOUT_MS = 3000;
const QUERY_TIMEOUT_MS = 10_000;

export interface Pool {
  /** One statement, on any connection. No session state is used, so a transaction-mode pooler may lie between. */
  query: Query;
  /** Runs on a connection of its own, with no time limit. */
  transaction<Result>(work: (query: Query) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

/** Keys and times are bigints that fit a number. */
const types = {
  getTypeParser: (type: number) => (type === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(type)),
} as pg.CustomTypesConfig;

export function connectionOptions(url: string): pg.ClientConfig {
  return {
    connectionString: url,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    fallback_application_name: 'tasuki',
    types,
  };
}

function redactUrl(url: string): string {
  const parsed = parseUrl(url);
  return parsed ? `${parsed.protocol}//${parsed.host}${parsed.pathname}` : 'at the PostgreSQL URL';
}

async function transaction<Result>(url: string, work: (query: Query) => Promise<Result>): Promise<Result> {
  const client = new pg.Client(connectionOptions(url)).on('error', () => {});
  try {
    await client.connect();
    await client.query('BEGIN');
    const result = await work(async (sql, values) => (await client.query(sql, values)).rows);
    await client.query('COMMIT');
    return result;
  } finally {
    await client.end();
  }
}

export async function hasStore(url: string): Promise<boolean> {
  return (
    (await transaction(url, (query) => query("SELECT WHERE to_regclass('tasuki_format') IS NOT NULL")))
      .length > 0
  );
}

async function prepareForWrites(query: Query): Promise<void> {
  await migrate(query);
  await installFunctions(query);
}

/** Connects, and runs `prepare` in a transaction. By default, that migrates the database and installs this build's functions. */
export async function openPool(url: string, prepare = prepareForWrites): Promise<Pool> {
  try {
    await transaction(url, prepare);
  } catch (cause) {
    // The cause is not attached, because a URL parser's error contains the password.
    throw new Error(
      `Cannot open the store ${redactUrl(url)}: ${messageOf(cause) || (cause as NodeJS.ErrnoException).code}`,
    );
  }
  // The pool drops an idle connection that fails, and the next query tells whether the database is there.
  const pool = new pg.Pool({
    ...connectionOptions(url),
    max: CONNECTIONS,
    query_timeout: QUERY_TIMEOUT_MS,
  }).on('error', () => {});
  return {
    query: (sql, values) =>
      pool.query(sql, values).then(
        ({ rows }) => rows,
        (cause) => Promise.reject(storeUnavailable(cause)),
      ),
    transaction: (work) => transaction(url, work),
    close: () => pool.end(),
  };
}

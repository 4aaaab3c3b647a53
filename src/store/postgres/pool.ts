import pg from 'pg';
import { storeUnavailable } from '../task-store.ts';
import { Connector, explainFailure } from './connector.ts';
import { installFunctions } from './functions/install.ts';
import { queryInSchema } from './in-schema.ts';
import { migrate } from './migrate.ts';
import type { Query } from './query.ts';
import { describeDatabase } from './url.ts';

const CONNECTIONS = 10;
const QUERY_TIMEOUT_MS = 10_000;

const READ_ONLY_TRANSACTION = '25006';

export interface Pool {
  connector: Connector;
  /** One statement, on any connection. No session state is used, so a transaction-mode pooler may lie between. */
  query: Query;
  /** Runs on a connection of its own, with no time limit. */
  transaction<Result>(work: (query: Query) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

async function transaction<Result>(
  connector: Connector,
  work: (query: Query) => Promise<Result>,
): Promise<Result> {
  const { schema } = connector.url;
  const client = await connector.connect();
  try {
    await client.query(schema ? `BEGIN; SET LOCAL search_path = "${schema}"` : 'BEGIN');
    const result = await work(async (sql, values) => (await client.query(sql, values)).rows);
    await client.query('COMMIT');
    return result;
  } finally {
    await client.end();
  }
}

function createPool(connector: Connector): Pool {
  const { schema } = connector.url;
  /** Its host is the one that is current when the pool makes it, which may be long after it was asked for. */
  class Client extends pg.Client {
    constructor() {
      super({ ...connector.options(), query_timeout: QUERY_TIMEOUT_MS });
      connector.track(this);
    }
  }
  // The pool drops an idle connection that fails, and the next query tells whether the database is there.
  const pool = new pg.Pool({
    Client,
    max: CONNECTIONS,
    connectionTimeoutMillis: connector.url.connectTimeoutMs,
  })
    .on('error', () => {})
    .on('connect', (client) => client.on('error', () => {}));
  /** Goes up when a write finds the database read-only. Older connections may lead to a former primary. */
  let generation = 0;
  const generations = new WeakMap<pg.PoolClient, number>();

  async function checkOut(): Promise<pg.PoolClient> {
    for (;;) {
      const client = await pool.connect();
      if (generations.get(client) === generation) return client;
      if (generations.has(client)) {
        client.release(true);
        continue;
      }
      generations.set(client, generation);
      await connector.check(client).catch((error) => {
        client.release(true);
        throw error;
      });
      return client;
    }
  }

  async function run<Row>(sql: string, values?: unknown[]): Promise<Row[]> {
    const { host } = connector;
    const client = await checkOut().catch(async (error) => {
      // A full pool and a host that is gone can give the same timeout, so only a new connection tells them apart.
      if (connector.hasChoice) await connector.chooseAgain();
      if (connector.host === host) throw error;
      return checkOut();
    });
    try {
      const rows = schema
        ? await queryInSchema<Row>(client, schema, sql, values)
        : (await client.query(sql, values)).rows;
      client.release();
      return rows;
    } catch (error) {
      if ((error as pg.DatabaseError).code === READ_ONLY_TRANSACTION) generation++;
      client.release(true);
      throw error;
    }
  }

  return {
    connector,
    query: <Row>(sql: string, values?: unknown[]) =>
      run<Row>(sql, values).catch((cause) => Promise.reject(storeUnavailable(cause))),
    transaction: (work) => transaction(connector, work),
    close: () => pool.end(),
  };
}

/** Connects, and runs `inspect` in a transaction. Without it, the database is migrated and gets this build's functions. */
export async function openPool(url: string, inspect?: (query: Query) => Promise<void>): Promise<Pool> {
  try {
    const connector = new Connector(url, { readOnly: inspect !== undefined });
    const prepareForWrites = (query: Query) =>
      migrate(query, connector.url.schema).then(() => installFunctions(query));
    await transaction(connector, inspect ?? prepareForWrites);
    return createPool(connector);
  } catch (cause) {
    // The cause is not attached, because a URL parser's error contains the password.
    throw new Error(`Cannot open the store ${describeDatabase(url)}: ${explainFailure(cause)}`);
  }
}

export async function hasStore(url: string): Promise<boolean> {
  let found = false;
  const pool = await openPool(url, async (query) => {
    found = (await query("SELECT WHERE to_regclass('tasuki_format') IS NOT NULL")).length > 0;
  });
  await pool.close();
  return found;
}

import pg from 'pg';
import { messageOf } from '../../protocol/errors.ts';
import { type DatabaseUrl, readDatabaseUrl } from './url.ts';

/** Keys and times are bigints that fit a number. */
const types = {
  getTypeParser: (type: number) => (type === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(type)),
} as pg.CustomTypesConfig;

const TLS_ADVICE: [problem: RegExp, advice: string][] = [
  [
    /self.signed certificate|unable to (verify|get).* certificate/i,
    "Unlike psql, Tasuki checks the certificate with sslmode=require too. Add sslrootcert=<file> with your provider's CA to the URL, or use sslmode=no-verify to encrypt without that check",
  ],
  [
    /no encryption|SSL off|SSL.* required|connection is insecure/i,
    'If the server needs TLS, add sslmode=verify-full to the URL',
  ],
  [/does not support SSL/, 'Turn TLS on at the server, or use sslmode=disable'],
];

const problemOf = (error: unknown) => messageOf(error) || String((error as NodeJS.ErrnoException).code);

export function explainFailure(error: unknown): string {
  const problem = problemOf(error);
  const advice = TLS_ADVICE.find(([pattern]) => pattern.test(problem))?.[1];
  return advice ? `${problem}. ${advice}` : problem;
}

const TOO_MANY_CONNECTIONS = '53300';

/** Makes connections to the database. Of several hosts it keeps to one until that fails or is read-only, and uses no other. */
export class Connector {
  readonly url: DatabaseUrl;
  readonly #needsPrimary: boolean;
  #current: string;
  #hasConnected = false;
  /** The connections to the current host, with those that are still being made. */
  readonly #clients = new Set<pg.Client>();
  #choosing: Promise<void> | undefined;

  constructor(url: string, { readOnly = false } = {}) {
    this.url = readDatabaseUrl(url);
    this.#needsPrimary = !readOnly && this.hasChoice;
    this.#current = this.url.hosts[0] as string;
  }

  get host(): string {
    return this.#current;
  }

  get hasChoice(): boolean {
    return this.url.hosts.length > 1;
  }

  options(host = this.#current): pg.ClientConfig {
    return {
      connectionString: host,
      connectionTimeoutMillis: this.url.connectTimeoutMs,
      keepAlive: true,
      fallback_application_name: 'tasuki',
      types,
    };
  }

  /** Rejects for a new connection that has reached a standby, if there are other hosts to try. */
  async check(client: pg.ClientBase): Promise<void> {
    if (!this.#needsPrimary) return;
    const query = { text: 'SHOW transaction_read_only', query_timeout: this.url.connectTimeoutMs };
    if ((await client.query(query)).rows[0].transaction_read_only === 'on')
      throw new Error('it is read-only');
  }

  /** Has a connection to the current host cut when another host takes its place. */
  track(client: pg.Client): void {
    this.#clients.add(client);
    client.once('end', () => this.#clients.delete(client));
  }

  /** Connects to the current host, or else moves to the first that is fit. */
  async connect(): Promise<pg.Client> {
    const before = this.#current;
    const [host, client] = await this.#search();
    if (host !== this.#current) {
      // Another search has chosen meanwhile, and its choice stands.
      if (before !== this.#current) {
        client.end().catch(() => {});
        return this.connect();
      }
      this.#current = host;
      for (const old of this.#clients) old.connection.stream.destroy();
    }
    this.#hasConnected = true;
    this.track(client);
    return client;
  }

  async #search(): Promise<[host: string, client: pg.Client]> {
    const problems: string[] = [];
    for (const host of new Set([this.#current, ...this.url.hosts])) {
      const client = new pg.Client(this.options(host)).on('error', () => {});
      try {
        await client.connect();
        await this.check(client);
        return [host, client];
      } catch (error) {
        client.end().catch(() => {});
        const isOnlyBusy =
          this.#hasConnected &&
          host === this.#current &&
          (error as pg.DatabaseError).code === TOO_MANY_CONNECTIONS;
        if (!this.hasChoice || isOnlyBusy) throw error;
        problems.push(`${client.host}:${client.port}: ${problemOf(error)}`);
      }
    }
    throw new Error(problems.join('; '));
  }

  /** Tests the current host with a new connection, and moves if it is not fit. Callers that come together share one search. */
  chooseAgain(): Promise<void> {
    this.#choosing ??= this.connect()
      .then((client) => client.end())
      .finally(() => {
        this.#choosing = undefined;
      });
    return this.#choosing;
  }
}

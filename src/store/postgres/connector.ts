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

/** Makes connections to the database. Of several hosts it keeps to the last that was fit. */
export class Connector {
  readonly url: DatabaseUrl;
  readonly #needsPrimary: boolean;
  #current: string;
  #choosing: Promise<void> | undefined;

  constructor(url: string, { readOnly = false } = {}) {
    this.url = readDatabaseUrl(url);
    this.#needsPrimary = !readOnly && this.hasChoice;
    this.#current = this.url.hosts[0] as string;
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

  /** Tries each host. The current one comes first, unless it has just failed. */
  async connect(failed?: string): Promise<pg.Client> {
    const problems: string[] = [];
    const { hosts } = this.url;
    const order = failed ? [...hosts.filter((host) => host !== failed), failed] : [this.#current, ...hosts];
    for (const host of new Set(order)) {
      const client = new pg.Client(this.options(host)).on('error', () => {});
      try {
        await client.connect();
        await this.check(client);
        this.#current = host;
        return client;
      } catch (error) {
        client.end().catch(() => {});
        if (!this.hasChoice) throw error;
        problems.push(`${client.host}:${client.port}: ${problemOf(error)}`);
      }
    }
    throw new Error(problems.join('; '));
  }

  /** Makes `options` name a host that is fit. Callers that come together share one search. */
  chooseAgain(): Promise<void> {
    this.#choosing ??= this.connect(this.#current)
      .then((client) => client.end())
      .finally(() => {
        this.#choosing = undefined;
      });
    return this.#choosing;
  }
}

import { parseUrl } from '../../support/urls.ts';

const CONNECT_TIMEOUT_SECONDS = 3;

const PARTS = /^(\w+:\/\/(?:[^/?#]*@)?)([^/?#]*)([^?#]*)\??([^#]*)/s;

/** The driver checks the certificate in these modes, but warns that its next major version will not. */
const VERIFYING_MODES = ['prefer', 'require', 'verify-ca'];

export interface DatabaseUrl {
  /** One URL for each host, in a form that the driver reads. */
  hosts: string[];
  schema: string | undefined;
  /** For each host. 0 is no limit. */
  connectTimeoutMs: number;
}

/** Names the database, and leaves out its user, password and parameters. */
export function describeDatabase(url: string): string {
  const [, start = '', hosts = '', path = ''] = PARTS.exec(url) ?? [];
  const isWellFormed = !path.includes('@') && hosts.split(',').every((host) => parseUrl(`x://${host}`));
  return isWellFormed ? `${start.split(':')[0]}://${hosts}${path}` : 'at the PostgreSQL URL';
}

/** Reads what libpq's URLs may have and the driver's may not, and our own `schema`. */
export function readDatabaseUrl(url: string): DatabaseUrl {
  const [, start = '', authorities = '', path = '', query = ''] = PARTS.exec(url) ?? [];
  const params = new URLSearchParams(query);
  const schema = params.get('schema') ?? undefined;
  if (schema !== undefined && !/^(?!pg_)[a-z_][a-z\d_]{0,62}$/.test(schema))
    throw new Error('schema must be a name of up to 63 small letters, digits and underscores');
  const timeout = params.get('connect_timeout') ?? String(CONNECT_TIMEOUT_SECONDS);
  if (!/^\d{1,6}$/.test(timeout)) throw new Error('connect_timeout must be a whole number of seconds');

  // The driver takes the last value of a parameter.
  const verifies = VERIFYING_MODES.includes(params.get('sslmode') ?? '') && !params.has('uselibpqcompat');
  const rest = `${path}?${query}${verifies ? '&sslmode=verify-full' : ''}`;
  const [names = [], ports = []] = ['host', 'port'].map((name) => params.get(name)?.split(','));
  const hosts =
    names.length > 1
      ? names.map(
          (name, index) =>
            `${start}${authorities}${rest}&host=${name}&port=${ports[index] ?? ports[0] ?? ''}`,
        )
      : authorities.split(',').map((authority) => start + authority + rest);
  return { hosts, schema, connectTimeoutMs: Number(timeout) * 1000 };
}

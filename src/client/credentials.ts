import type { AgentCard } from '../protocol/card-types.ts';
import { requireHttpUrl } from './addresses.ts';
import type { ConnectOptions } from './options.ts';

export interface Proof {
  headers: Record<string, string>;
  query?: [name: string, value: string];
}

/** The platform's own complaint about a bad header would quote the secret. */
function headerSafe(secret: string, what: string): string {
  if (/^[ -~]*$/.test(secret.trim())) return secret.trim();
  throw new TypeError(`${what} must be printable ASCII on one line`);
}

function apiKeyProof(key: string, card: AgentCard | undefined): Proof {
  const [declared] = Object.values(card?.securitySchemes ?? {}).flatMap(
    (one) => one.apiKeySecurityScheme ?? [],
  );
  const { location, name } = declared ?? { location: 'header', name: 'X-API-Key' };
  if (location === 'query') return { headers: {}, query: [name, key] };
  return { headers: location === 'cookie' ? { cookie: `${name}=${key}` } : { [name.toLowerCase()]: key } };
}

/** The user's secrets, and the origins that may see them. */
export class Credentials {
  readonly #options: ConnectOptions;
  readonly #trusted: Set<string>;
  readonly #card: AgentCard | undefined;

  /** `origins` are those that the user chose. The card, once it is known, says where an API key goes. */
  constructor(options: ConnectOptions, origins: string[], card?: AgentCard) {
    const named = (options.trustedOrigins ?? []).map((origin) => requireHttpUrl(origin).origin);
    this.#options = options;
    this.#trusted = new Set([...origins, ...named]);
    this.#card = card;
  }

  /** Whether a request to this address would have to go without them. */
  withheldFrom(url: URL): boolean {
    const { bearer, apiKey, headers = {} } = this.#options;
    return Boolean(bearer || apiKey || Object.keys(headers).length > 0) && !this.#trusted.has(url.origin);
  }

  async proofFor(url: URL): Promise<Proof> {
    if (!this.#trusted.has(url.origin)) return { headers: {} };
    const { bearer, apiKey, headers = {} } = this.#options;
    const proof = apiKey ? apiKeyProof(headerSafe(apiKey, 'apiKey'), this.#card) : ({ headers: {} } as Proof);
    const token = typeof bearer === 'function' ? await bearer() : bearer;
    if (token) proof.headers.authorization = `Bearer ${headerSafe(token, 'bearer')}`;
    for (const [name, value] of Object.entries(headers)) {
      proof.headers[name.toLowerCase()] = headerSafe(value, `The header ${name}`);
    }
    return proof;
  }
}

import { peerError } from '../../bindings/peer-error.ts';
import type { AgentClient } from '../../client/agent-client.ts';
import { connect } from '../../client/connect.ts';
import type { AgentCard } from '../../protocol/card-types.ts';
import { A2AError } from '../../protocol/errors.ts';
import { readPeerCard } from '../../protocol/lenient/repair-card.ts';
import { CURRENT_VERSION, VERSION_HEADER } from '../../protocol/version-names.ts';
import { parseJson } from '../../support/json.ts';
import type { AgentEntry, Session } from '../api/types.ts';

/** This script is at `<server>/console/main.js`. */
const SERVER_URL = new URL('..', import.meta.url).href.slice(0, -1);

export const API = '/console/api';

export type Credentials = Record<string, string>;
type Query = Record<string, string | number | undefined>;

/** An agent that is in view. */
export interface Agent {
  entry: AgentEntry;
  card: AgentCard;
  client: AgentClient;
}

/** The signed-in user's session, and the connection to the server. */
export interface Viewer {
  server: Server;
  session: Session;
}

/** The server that the page came from. Every request of the page is made here, with the user's headers. */
export class Server {
  readonly #credentials: Credentials;

  constructor(credentials: Credentials) {
    this.#credentials = credentials;
  }

  get<Answer>(path: string, query: Query = {}, signal?: AbortSignal): Promise<Answer> {
    const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
    return this.#request(given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path, { signal });
  }

  post<Answer>(path: string, body: object, signal?: AbortSignal): Promise<Answer> {
    return this.#request(path, { method: 'POST', body: JSON.stringify(body), signal });
  }

  /** The card's own addresses may be a proxy's, which the page may not call. */
  async open(entry: AgentEntry, signal: AbortSignal): Promise<Agent> {
    const { cardPath, rpcPath, version, tenant } = entry;
    const card = readPeerCard(await this.get(cardPath, {}, signal));
    const here = { url: SERVER_URL + rpcPath, protocolBinding: 'JSONRPC', protocolVersion: version, tenant };
    const client = await connect({ ...card, supportedInterfaces: [here] }, { headers: this.#credentials });
    // The public card is used if the rules or the agent withhold the extended one.
    const extended =
      card.capabilities.extendedAgentCard && (await client.getExtendedCard({ signal }).catch(() => {}));
    return { entry, card: extended || card, client };
  }

  async #request<Answer>(path: string, init: RequestInit): Promise<Answer> {
    const headers = {
      ...this.#credentials,
      [VERSION_HEADER]: CURRENT_VERSION,
      'content-type': 'application/json',
    };
    const response = await fetch(SERVER_URL + path, { ...init, headers, cache: 'no-store' }).catch(
      (cause) => {
        throw new A2AError('UNREACHABLE', 'The server cannot be reached', { cause });
      },
    );
    const body = parseJson(await response.text());
    if (!response.ok || body === undefined) throw peerError(body, response);
    return body as Answer;
  }
}

import { peerError } from '../../bindings/peer-error.ts';
import { A2AError, hasReason, isRetryable } from '../../protocol/errors.ts';
import { CURRENT_VERSION, VERSION_HEADER } from '../../protocol/version-names.ts';
import { parseJson } from '../../support/json.ts';
import { Model } from './ui/model.ts';

/** This script is at `<server>/console/main.js`. */
export const SERVER_URL = new URL('..', import.meta.url).href.slice(0, -1);

export const API = '/console/api';

const READ_TIMEOUT_MS = 20_000;

/** What a proxy answers for a server that is not there. */
const GATEWAY_ERRORS = [502, 504];

export type Credentials = Record<string, string>;
type Query = Record<string, string | number | boolean | undefined>;

const unreachable = (cause?: unknown) =>
  new A2AError('UNREACHABLE', 'The server cannot be reached', { cause });
const expired = () => new A2AError('UNAUTHENTICATED', 'Your sign-in had expired, so this was not done');

/** Whether a request that failed with this error may succeed later, such as after a new sign-in. */
export const mayPass = (error: unknown) => isRetryable(error) || hasReason(error, 'UNAUTHENTICATED');

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

function answerIn<Answer>(text: string, response: { status: number }): Answer {
  const body = parseJson(text);
  if (response.status >= 300 || body === undefined) throw peerError(body, response);
  return body as Answer;
}

/** The server that the page came from. Every request of the page is made here, with the user's headers. */
export class Server extends Model {
  /** Whether the last request failed to get there. */
  isDown = false;
  /** There are none once the server has refused them. It would count each further try against the user's address. */
  credentials: Credentials | undefined;
  readonly #onExpired: (() => void) | undefined;

  constructor(credentials: Credentials, onExpired?: () => void) {
    super();
    this.credentials = credentials;
    this.#onExpired = onExpired;
  }

  readonly fetch: typeof fetch = async (url, init = {}) => {
    const { credentials } = this;
    if (!credentials) throw expired();
    const headers = { ...credentials, ...(init.headers as Credentials) };
    const response = await fetch(url, { ...init, headers, cache: 'no-store' }).catch((cause) => {
      if (init.signal?.aborted && init.signal.reason?.name !== 'TimeoutError') throw cause;
      this.#note(0, credentials);
      throw unreachable(cause);
    });
    this.#note(response.status, credentials);
    return response;
  };

  get<Answer>(path: string, query: Query = {}, signal?: AbortSignal): Promise<Answer> {
    const limits = [AbortSignal.timeout(READ_TIMEOUT_MS), ...(signal ? [signal] : [])];
    return this.#request(withQuery(path, query), { signal: AbortSignal.any(limits) });
  }

  post<Answer>(path: string, body: object, signal?: AbortSignal): Promise<Answer> {
    return this.#request(path, { method: 'POST', body: JSON.stringify(body), signal });
  }

  /** `fetch` cannot tell how much of a body it has sent. */
  async upload<Answer>(path: string, body: Blob, signal: AbortSignal, onProgress: (share: number) => void) {
    const { credentials } = this;
    if (!credentials) throw expired();
    const request = new XMLHttpRequest();
    request.open('POST', SERVER_URL + path);
    for (const [name, value] of Object.entries({
      ...credentials,
      'content-type': 'application/octet-stream',
    }))
      request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded }) => onProgress(loaded / body.size);
    signal.throwIfAborted();
    signal.addEventListener('abort', () => request.abort());
    await new Promise((resolve) => {
      request.onloadend = resolve;
      request.send(body);
    });
    signal.throwIfAborted();
    this.#note(request.status, credentials);
    if (request.status === 0) throw unreachable();
    return answerIn<Answer>(request.responseText, request);
  }

  async #request<Answer>(path: string, init: RequestInit): Promise<Answer> {
    const headers = { [VERSION_HEADER]: CURRENT_VERSION, 'content-type': 'application/json' };
    const response = await this.fetch(SERVER_URL + path, { ...init, headers });
    if (GATEWAY_ERRORS.includes(response.status) && !response.headers.get('content-type')?.includes('json'))
      throw unreachable();
    return answerIn(await response.text().catch((cause) => Promise.reject(unreachable(cause))), response);
  }

  /** The status is 0 if no answer came. */
  #note(status: number, sentWith: Credentials): void {
    const isDown = status === 0 || GATEWAY_ERRORS.includes(status);
    if (isDown !== this.isDown) this.changed();
    this.isDown = isDown;
    if (status !== 401 || !this.#onExpired) return;
    if (sentWith === this.credentials) {
      this.credentials = undefined;
      this.#onExpired();
    }
    throw expired();
  }
}

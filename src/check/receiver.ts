import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { readText } from '../bindings/read-body.ts';
import { messageOf } from '../protocol/errors.ts';
import type { TaskPushNotificationConfig } from '../protocol/types.ts';
import { type HasEvidence, untestable } from './finding.ts';
import { rangeOf } from './hosts.ts';
import type { CheckSettings } from './options.ts';
import type { Secrets } from './secrets.ts';
import { headerLines, jsonIn } from './wire/http.ts';

export interface Delivery extends HasEvidence {
  headers: IncomingHttpHeaders;
  text: string;
  body: unknown;
}

export interface Hook {
  config: Required<Pick<TaskPushNotificationConfig, 'url' | 'token' | 'authentication'>>;
  deliveries: Delivery[];
  /** Whether the first delivery gets a 503. */
  failsOnce: boolean;
}

const MAX_BODY_LENGTH = 4 * 1024 * 1024;
const MAX_DELIVERIES = 1000;

/** The checker's own webhooks. It listens only once one is needed. */
export class Receiver {
  readonly #agentUrl: URL;
  readonly #settings: CheckSettings;
  readonly #secrets: Secrets;
  readonly #hooks = new Map<string, Hook>();
  readonly #arrivals = new EventEmitter().setMaxListeners(0);
  readonly #server = createServer(async (request, response) =>
    response.writeHead(await this.#take(request).catch(() => 400)).end(),
  );
  #baseUrl: Promise<string> | undefined;

  constructor(agentUrl: URL, settings: CheckSettings, secrets: Secrets) {
    this.#agentUrl = agentUrl;
    this.#settings = settings;
    this.#secrets = secrets;
  }

  async open(failsOnce = false): Promise<Hook> {
    this.#baseUrl ??= this.#listen();
    const [name, token, credentials] = [randomUUID(), randomUUID(), randomUUID()];
    this.#secrets.add(token, credentials);
    const url = `${await this.#baseUrl}/${name}`;
    const config = { url, token, authentication: { scheme: 'Bearer', credentials } };
    const hook = { config, deliveries: [], failsOnce };
    this.#hooks.set(name, hook);
    return hook;
  }

  /** Waits for deliveries until `isEnough` is true or time runs out. Returns `isEnough()`. */
  async until(isEnough: () => boolean, waitMs = this.#settings.briefWaitMs): Promise<boolean> {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), waitMs);
    const stop = this.#settings.signal;
    const signal = AbortSignal.any([stop, late.signal]);
    while (!isEnough() && !signal.aborted) await once(this.#arrivals, 'delivery', { signal }).catch(() => {});
    clearTimeout(timer);
    stop.throwIfAborted();
    return isEnough();
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #listen(): Promise<string> {
    const { webhook } = this.#settings;
    // A loopback address would send a remote agent to its own machine.
    if (!webhook && rangeOf(this.#agentUrl) !== 'loopback')
      untestable('A remote agent needs an address for the receiver. Give --webhook-listen');
    const { host = '127.0.0.1', port = 0, url } = webhook ?? {};
    await once(this.#server.listen(port, host), 'listening').catch((error) =>
      untestable(`The receiver cannot listen: ${messageOf(error)}`),
    );
    const bound = (this.#server.address() as AddressInfo).port;
    return url?.replace(/\/$/, '') ?? `http://${isIPv6(host) ? `[${host}]` : host}:${bound}`;
  }

  async #take(request: IncomingMessage): Promise<number> {
    const { method, url = '', headers } = request;
    const hook = this.#hooks.get(url.slice(url.lastIndexOf('/') + 1));
    if (!hook) return 404;
    // Some agents verify a webhook with a GET first.
    if (method !== 'POST' || hook.deliveries.length === MAX_DELIVERIES) return 204;
    const text = await readText(request.setEncoding('utf8'), MAX_BODY_LENGTH);
    const status = hook.failsOnce && hook.deliveries.length === 0 ? 503 : 200;
    const { authorization, cookie, ...shown } = headers;
    const lines = headerLines(shown, { ...(authorization && { authorization }), ...(cookie && { cookie }) });
    const evidence = { request: `POST ${hook.config.url}\n${lines}\n${text}`, response: `HTTP ${status}` };
    hook.deliveries.push({ headers, text, body: jsonIn(text), evidence });
    this.#arrivals.emit('delivery');
    return status;
  }
}

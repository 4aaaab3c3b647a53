import { isIPv6, type LookupFunction } from 'node:net';
import { Agent, type Dispatcher, Pool, ProxyAgent } from 'undici/index.js';
import { ProxyError, proxyCredentials, proxyFor } from './proxy.ts';

/** Decides which addresses may be connected to. */
interface Guard {
  readonly lookup: LookupFunction;
  /** Throws for an IP address that is refused. */
  checkLiteral(hostname: string): void;
  /** Whether the decision on this host depends on what its name resolves to. */
  needsLookup(hostname: string): boolean;
  /** Rejects unless all are allowed. */
  addressesOf(hostname: string): Promise<string[]>;
}

export interface ConnectionOptions {
  connect?: { timeout?: number; ca?: string; cert?: string; key?: string };
  headersTimeout?: number;
  bodyTimeout?: number;
  guard?: Guard;
}

const CONNECT_TIMEOUT_MS = 10_000;

/** The proxy is given the address that the guard has checked, since its own lookup could find another. */
async function checkedTarget(target: string, guard: Guard | undefined): Promise<string> {
  const colon = target.lastIndexOf(':');
  const host = target.slice(0, colon);
  if (!guard?.needsLookup(host)) return target;
  const addresses = await guard.addressesOf(host);
  const address = addresses.find((one) => !isIPv6(one)) ?? addresses[0];
  if (!address) throw new ProxyError(`${host} has no address`);
  return (isIPv6(address) ? `[${address}]` : address) + target.slice(colon);
}

/** What opens tunnels for a `ProxyAgent`. */
function tunnelsThrough(proxy: URL, pool: Pool, guard: Guard | undefined): Dispatcher {
  const open = pool.connect.bind(pool) as (options: object) => Promise<Dispatcher.ConnectData>;
  const failed = (why: string) => new ProxyError(`the proxy ${proxy.host} opened no tunnel: ${why}`);
  async function connect(options: { path: string; headers: object }) {
    const path = await checkedTarget(options.path, guard);
    const tunnel = await open({ ...options, path, headers: { ...options.headers, host: path } }).catch(
      (error) => Promise.reject(failed(error.message || error.code)),
    );
    if (tunnel.statusCode === 200) return tunnel;
    tunnel.socket.on('error', () => {}).destroy();
    throw failed(`HTTP status ${tunnel.statusCode}`);
  }
  return Object.assign(pool, { connect });
}

/** Outgoing HTTP connections. They go through the proxy that the environment names, and obey the guard either way. */
export class Connections {
  readonly #options: ConnectionOptions;
  readonly #dispatchers = new Map<string, Dispatcher>();
  #destroyed = false;

  constructor(options: ConnectionOptions = {}) {
    this.#options = options;
  }

  get destroyed(): boolean {
    return this.#destroyed;
  }

  /** For one request. A redirect needs another call. */
  dispatcherFor(url: URL): Dispatcher {
    if (this.#destroyed) throw new Error('The connections are closed');
    const { guard } = this.#options;
    guard?.checkLiteral(url.hostname);
    const proxy = proxyFor(url);
    // Many proxies refuse a tunnel to port 80, so plain HTTP is forwarded unless its address must be fixed.
    const mustTunnel = guard?.needsLookup(url.hostname) ?? false;
    const key = proxy ? `${mustTunnel} ${proxy.href}` : '';
    const dispatcher =
      this.#dispatchers.get(key) ?? (proxy ? this.#through(proxy, mustTunnel) : this.#direct());
    this.#dispatchers.set(key, dispatcher);
    return dispatcher;
  }

  async destroy(): Promise<void> {
    this.#destroyed = true;
    await Promise.all([...this.#dispatchers.values()].map((dispatcher) => dispatcher.destroy()));
  }

  #direct(): Dispatcher {
    const { guard, connect, ...timeouts } = this.#options;
    return new Agent({ ...timeouts, connect: { ...connect, lookup: guard?.lookup } });
  }

  #through(proxy: URL, proxyTunnel: boolean): Dispatcher {
    const { guard, connect, ...timeouts } = this.#options;
    const timeout = connect?.timeout ?? CONNECT_TIMEOUT_MS;
    const credentials = proxyCredentials(proxy);
    return new ProxyAgent({
      uri: proxy.origin,
      token: credentials && `Basic ${Buffer.from(credentials).toString('base64')}`,
      proxyTunnel,
      proxyTls: { timeout },
      requestTls: connect,
      factory: (origin, options) => new Pool(origin, { ...options, ...timeouts }),
      clientFactory: (origin, options) =>
        tunnelsThrough(proxy, new Pool(origin, { ...options, headersTimeout: timeout }), guard),
    });
  }
}

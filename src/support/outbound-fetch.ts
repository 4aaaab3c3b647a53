import { LazyConnections } from './lazy-connections.ts';
import { USER_AGENT } from './product.ts';
import { proxyFor } from './proxy.ts';

const connections = new LazyConnections();

/** `fetch` with our User-Agent, and through the environment's proxy if there is one for the URL. */
export async function outboundFetch(target: string | URL, init: RequestInit = {}): Promise<Response> {
  const url = new URL(target);
  const headers = { ...Object.fromEntries(new Headers(init.headers)), 'user-agent': USER_AGENT };
  if (!proxyFor(url)) return fetch(target, { ...init, headers });
  const { undici, dispatcher } = await connections.open(url);
  const options = { ...init, headers, dispatcher };
  // The package's types describe the same web standard as the platform's, but are declared apart.
  return (undici.fetch as unknown as typeof fetch)(url, options);
}

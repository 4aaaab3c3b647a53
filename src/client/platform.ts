import type { Dispatcher } from 'undici';
import type { RawHttp } from './raw-http.ts';

const dispatchers = new Map<number, Dispatcher>();

/** Node's own `fetch` gives up on an answer after five minutes, which a blocking send may outlast. */
export async function platformHttp(connectTimeoutMs: number): Promise<RawHttp> {
  const { Agent, request } = await import('undici');
  const dispatcher =
    dispatchers.get(connectTimeoutMs) ??
    new Agent({ connect: { timeout: connectTimeoutMs }, headersTimeout: 0, bodyTimeout: 0 });
  dispatchers.set(connectTimeoutMs, dispatcher);
  return async ({ url, ...init }) => {
    const { statusCode, headers, body } = await request(url, { ...init, dispatcher });
    // Leaving a body unread aborts it, and that is no news to us.
    body.on('error', () => {});
    return { status: statusCode, headers: { get: (name) => headers[name]?.toString() ?? null }, body };
  };
}

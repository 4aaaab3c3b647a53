import { peerError } from '../bindings/peer-error.ts';
import { readText } from '../bindings/read-body.ts';
import { senderTo } from '../client/connect.ts';
import { isRecord, parseJson } from '../support/json.ts';
import { connectOptions } from './connect-options.ts';
import type { ConnectionFlags } from './connection-flags.ts';

const MAX_ANSWER_LENGTH = 16 * 1024 * 1024;

type Params = Record<string, unknown>;

/** Calls a Tasuki server's own routes. `url` may be that of one of its agents, or of its card. */
export async function serverRoutes(url: string, flags: ConnectionFlags) {
  const options = await connectOptions(flags, url);
  const given = new URL(url);
  const base = given.origin + given.pathname.replace(/(\/agents\/[^/]+)?(\/\.well-known\/[^/]+)?\/*$/, '');
  const send = senderTo(given, options);
  async function request(
    path: string,
    sending: { method: string; body?: string; headers?: Record<string, string> },
  ) {
    const response = await send({ ...sending, url: base + path, signal: options.signal });
    const answer = parseJson(await readText(response.chunks, MAX_ANSWER_LENGTH));
    if (response.status !== 200 || !isRecord(answer))
      throw peerError(answer ?? { message: `${base} is not a Tasuki server` }, response);
    return answer;
  }
  return {
    get(path: string, params: Params) {
      const query = Object.entries(params).filter(([, value]) => value !== undefined);
      return request(`${path}?${new URLSearchParams(query as string[][])}`, { method: 'GET' });
    },
    post: (path: string, params: Params) =>
      request(path, {
        method: 'POST',
        body: JSON.stringify(params),
        headers: { 'content-type': 'application/json' },
      }),
  };
}

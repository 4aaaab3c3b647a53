import { TOKENS } from './servers.ts';

export const HEADERS = {
  authorization: `Bearer ${TOKENS.alice}`,
  'a2a-version': '1.0',
  'content-type': 'application/json',
};

/** One HTTP request exactly as given. A header set to `undefined` is left out. */
export async function http(url, { body, headers, method = body === undefined ? 'GET' : 'POST' } = {}) {
  const response = await fetch(url, {
    method,
    headers: Object.entries({ ...HEADERS, ...headers }).filter(([, value]) => value !== undefined),
    body:
      body === undefined || typeof body === 'string' || body instanceof Uint8Array
        ? body
        : JSON.stringify(body),
  });
  const text = await response.text();
  const isJson = text && response.headers.get('content-type')?.includes('json');
  return {
    status: response.status,
    headers: response.headers,
    text,
    json: isJson ? JSON.parse(text) : undefined,
  };
}

export function rpc({ url }, method, params, headers) {
  return http(`${url}/a2a/jsonrpc`, { body: { jsonrpc: '2.0', id: 7, method, params }, headers });
}

export function rest({ url }, path, options) {
  return http(`${url}/a2a/rest${path}`, options);
}

/** The JSON of each event in a stream's text. */
export function eventsIn(text) {
  return [...text.matchAll(/^data: (.*)$/gm)].map(([, json]) => JSON.parse(json));
}

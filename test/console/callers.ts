import { once } from 'node:events';
import { request } from 'node:http';
import { text as readAll } from 'node:stream/consumers';
import { connect } from '../../src/client/index.ts';
import { TOKENS } from '../support/servers.ts';

export const OPERATOR = 'token-of-olga';

export const WITH_OPERATOR = {
  auth: { tokens: { ...TOKENS, olga: { secret: OPERATOR, scopes: ['tasuki:operator'] } } },
};

export const clientOf = ({ url }, name) => connect(url, { bearer: TOKENS[name] });

/** A GET, or with `body` a POST. */
export async function ask({ url }, path, token, body) {
  const response = await fetch(`${url}/console/api/${path}`, {
    method: body ? 'POST' : 'GET',
    headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) },
    body: body && JSON.stringify(body),
  });
  return { status: response.status, ...(await response.json()) };
}

/** `fetch` would not send the Host that it is given. */
export async function askAsHost(url, headers, body) {
  const options = {
    method: body ? 'POST' : 'GET',
    headers: { 'content-type': 'application/json', ...headers },
  };
  const [response] = await once(request(url, options).end(body && JSON.stringify(body)), 'response');
  return { status: response.statusCode, text: await readAll(response) };
}

import { A2AError, messageOf, quote } from '../../protocol/errors.ts';
import { nestsDeeperThan } from '../../support/json.ts';
import { essenceOf } from '../../support/media-types.ts';
import type { Settings } from '../options/options.ts';
import type { Exchange } from './exchange.ts';

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** The parsed body of a POST, or `undefined` if there is none. */
export async function readJsonBody(http: Exchange, limits: Settings['limits']): Promise<unknown> {
  if (http.method !== 'POST') return undefined;
  const bytes = await http.readBody(limits.requestBytes).catch((error) => {
    throw error instanceof A2AError ? error : new A2AError('INVALID_REQUEST', 'The request was cut short');
  });
  if (bytes.length === 0) return undefined;

  const type = essenceOf(http.header('content-type') ?? '');
  if (type !== 'application/json' && type !== 'application/a2a+json') {
    throw new A2AError(
      'CONTENT_TYPE_NOT_SUPPORTED',
      `Content-Type must be application/json, not ${quote(type)}`,
    );
  }
  const encoding = http.header('content-encoding') ?? 'identity';
  if (encoding !== 'identity') {
    throw new A2AError('CONTENT_TYPE_NOT_SUPPORTED', `Content-Encoding ${quote(encoding)} is not supported`);
  }
  try {
    const text = utf8.decode(bytes);
    if (!nestsDeeperThan(text, limits.jsonDepth)) return JSON.parse(text);
  } catch (error) {
    throw new A2AError('PARSE_ERROR', `Invalid JSON payload: ${messageOf(error)}`);
  }
  throw new A2AError('INVALID_REQUEST', `The JSON is nested deeper than the limit of ${limits.jsonDepth}`);
}

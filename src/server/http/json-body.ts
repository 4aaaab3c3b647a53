import { A2AError, messageOf, quote } from '../../protocol/errors.ts';
import { inputTooLarge, MAX_INPUT_BYTES, NDJSON } from '../../protocol/v1_1/live.ts';
import { nestsDeeperThan } from '../../support/json.ts';
import { jsonObjectsIn } from '../../support/json-sequence.ts';
import { essenceOf } from '../../support/media-types.ts';
import type { Settings } from '../options/options.ts';
import type { Exchange } from './exchange.ts';

type Limits = Settings['limits'];

const utf8 = new TextDecoder('utf-8', { fatal: true });

const JSON_TYPES = ['application/json', 'application/a2a+json'];

function cutShort(error: unknown): never {
  throw error instanceof A2AError ? error : new A2AError('INVALID_REQUEST', 'The request was cut short');
}

function checkHeaders(http: Exchange, types: string[]): void {
  const type = essenceOf(http.header('content-type') ?? '');
  if (!types.includes(type))
    throw new A2AError('CONTENT_TYPE_NOT_SUPPORTED', `Content-Type must be ${types[0]}, not ${quote(type)}`);
  const encoding = http.header('content-encoding') ?? 'identity';
  if (encoding !== 'identity') {
    throw new A2AError('CONTENT_TYPE_NOT_SUPPORTED', `Content-Encoding ${quote(encoding)} is not supported`);
  }
}

function parse(bytes: Uint8Array, { jsonDepth }: Limits): unknown {
  try {
    const text = utf8.decode(bytes);
    if (!nestsDeeperThan(text, jsonDepth)) return JSON.parse(text);
  } catch (error) {
    throw new A2AError('PARSE_ERROR', `Invalid JSON payload: ${messageOf(error)}`);
  }
  throw new A2AError('INVALID_REQUEST', `The JSON is nested deeper than the limit of ${jsonDepth}`);
}

/** The parsed body of a POST, or `undefined` if there is none. */
export async function readJsonBody(http: Exchange, limits: Limits): Promise<unknown> {
  if (http.method !== 'POST') return undefined;
  const bytes = await http.readBody(limits.requestBytes).catch(cutShort);
  if (bytes.length === 0) return undefined;
  checkHeaders(http, JSON_TYPES);
  return parse(bytes, limits);
}

/** The inputs of a live stream. The connection is read only as fast as they are taken. */
export async function* readJsonInputs(http: Exchange, limits: Limits): AsyncGenerator<unknown> {
  checkHeaders(http, [NDJSON, ...JSON_TYPES]);
  const limit = Math.min(limits.requestBytes, MAX_INPUT_BYTES);
  try {
    const chunks = http.hasUnreadBody ? http.bodyChunks() : [await http.readBody(limits.requestBytes)];
    for await (const bytes of jsonObjectsIn(chunks, limit, () => inputTooLarge(limit)))
      yield parse(bytes, limits);
  } catch (error) {
    cutShort(error);
  }
}

import type { ServerCodec } from '../../bindings/http-binding.ts';
import { encodeStatus } from '../../bindings/rest/server.ts';
import type { A2AError } from '../../protocol/errors.ts';
import { challengeFor } from '../calls/call.ts';
import type { ServerServices } from '../services/services.ts';
import type { HttpReply } from './exchange.ts';

const DEFAULT_CODEC = { contentType: 'application/json', encodeError: encodeStatus };

export function jsonReply(value: unknown): HttpReply {
  return {
    status: 200,
    headers: { 'content-type': 'application/json', 'cache-control': 'no-store' },
    body: JSON.stringify(value),
  };
}

export function errorReply(
  services: ServerServices,
  error: A2AError,
  codec: Pick<ServerCodec, 'contentType' | 'encodeError'> = DEFAULT_CODEC,
): HttpReply {
  const headers: Record<string, string> = { 'content-type': codec.contentType };
  const challenge = challengeFor(services, error);
  if (challenge) headers['www-authenticate'] = challenge;
  if (error.retryAfterSeconds !== undefined) headers['retry-after'] = String(error.retryAfterSeconds);
  if (services.closing) headers.connection = 'close';
  return { ...codec.encodeError(error), headers };
}

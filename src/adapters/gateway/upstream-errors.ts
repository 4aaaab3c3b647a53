import { A2AError, type ErrorReason } from '../../protocol/errors.ts';
import type { Concealer } from './addresses.ts';

/** A file of the upstream's is out of reach for good, or cannot be stored here. The message is for the caller. */
export class FileNotCopied extends Error {}

/** The upstream found fault with the request, so its words are for the caller. */
const CALLERS_FAULT = new Set<ErrorReason>([
  'INVALID_PARAMS',
  'INVALID_REQUEST',
  'CONTENT_TYPE_NOT_SUPPORTED',
  'UNSUPPORTED_OPERATION',
  'EXTENSION_SUPPORT_REQUIRED',
  'REQUEST_TOO_LARGE',
  'RESOURCE_EXHAUSTED',
]);

const UNREACHABLE = 'The upstream agent cannot be reached';
const REFUSED_US = "The upstream agent refused the gateway's credentials";
const UNSERVED = 'The upstream agent does not answer where its card says';

/** The request did not get to the agent's code, by no fault of the caller's. */
const NOT_DELIVERED: Partial<Record<ErrorReason, string>> = {
  UNREACHABLE,
  CARD_NOT_FOUND: 'The upstream agent has no card',
  UNTRUSTED_CARD: "The upstream agent's card is not signed by a trusted key",
  UNTRUSTED_ORIGIN: REFUSED_US,
  UNAUTHENTICATED: REFUSED_US,
  PERMISSION_DENIED: REFUSED_US,
  METHOD_NOT_FOUND: UNSERVED,
  METHOD_NOT_ALLOWED: UNSERVED,
  VERSION_NOT_SUPPORTED: UNSERVED,
};

const MAX_QUOTED_LENGTH = 1000;

function whyNotDelivered({ reason, httpStatus }: A2AError): string | undefined {
  // A proxy's 502 or 504 may come after the agent has begun.
  return reason === 'UNAVAILABLE' && httpStatus === 503
    ? 'The upstream agent is not available'
    : NOT_DELIVERED[reason];
}

/** Whether the upstream cannot have acted on the request, which may therefore be sent again. */
export function wasRefused(error: unknown): boolean {
  return (
    error instanceof A2AError && (CALLERS_FAULT.has(error.reason) || whyNotDelivered(error) !== undefined)
  );
}

/** Reasons whose message our own client has written. */
const OUR_WORDS = new Set<ErrorReason>([
  'UNREACHABLE',
  'CONNECTION_LOST',
  'TIMEOUT',
  'INVALID_AGENT_RESPONSE',
  'UNTRUSTED_CARD',
]);

/** The text of an upstream's error may quote a caller's message, so the log gets only its reason and codes. */
export function forLog(error: unknown): unknown {
  if (!(error instanceof A2AError) || OUR_WORDS.has(error.reason)) return error;
  return new Error(
    `The upstream agent answered ${error.reason}, with the code ${error.code} and HTTP status ${error.httpStatus}`,
  );
}

/** What a caller is told of an upstream's failure. Its `cause` is for the log. */
export function forCaller(error: unknown, concealer: Concealer): A2AError {
  const cause = forLog(error);
  if (error instanceof FileNotCopied) return new A2AError('INTERNAL_ERROR', error.message, { cause });
  if (!(error instanceof A2AError))
    return new A2AError('INTERNAL_ERROR', 'The gateway could not call the upstream agent', { cause });
  const { reason, retryAfterSeconds } = error;
  const said = concealer.text(error.message).slice(0, MAX_QUOTED_LENGTH);
  if (CALLERS_FAULT.has(reason)) return new A2AError(reason, said, { retryAfterSeconds });
  const why = whyNotDelivered(error);
  if (why) return new A2AError('UNAVAILABLE', why, { cause, retryAfterSeconds: retryAfterSeconds ?? 1 });
  if (reason === 'TIMEOUT')
    return new A2AError(reason, 'The upstream agent did not answer in time', { cause });
  if (reason === 'CONNECTION_LOST' || reason === 'UNAVAILABLE')
    return new A2AError('CONNECTION_LOST', 'The connection to the upstream agent was lost', { cause });
  if (reason === 'INVALID_AGENT_RESPONSE')
    return new A2AError(reason, `The upstream agent's reply is malformed. ${said}`, { cause });
  return new A2AError('INTERNAL_ERROR', `The upstream agent failed with the error ${error.code}`, { cause });
}

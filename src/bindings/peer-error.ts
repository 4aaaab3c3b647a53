import {
  A2AError,
  ERROR_TABLE,
  type ErrorDetail,
  type ErrorReason,
  errorInfoIn,
  hasReason,
} from '../protocol/errors.ts';
import { isRecord } from '../support/json.ts';

const REASONS = Object.keys(ERROR_TABLE) as ErrorReason[];

const REASON_OF_STATUS: Record<number, ErrorReason> = {
  400: 'INVALID_PARAMS',
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'METHOD_NOT_FOUND',
  405: 'METHOD_NOT_ALLOWED',
  413: 'REQUEST_TOO_LARGE',
  415: 'CONTENT_TYPE_NOT_SUPPORTED',
  422: 'INVALID_PARAMS',
  429: 'RESOURCE_EXHAUSTED',
  500: 'INTERNAL_ERROR',
  502: 'UNAVAILABLE',
  503: 'UNAVAILABLE',
  504: 'UNAVAILABLE',
};

/** Cloudflare's own statuses say that it could not get an answer from the server behind it. */
const reasonOfCloudflare = (status: number) => (status >= 520 && status <= 530 ? 'UNAVAILABLE' : undefined);

/** The Python SDK's 0.3 HTTP+JSON errors hold only a message, and several share a status. */
const REASON_OF_BARE_MESSAGE: [status: number, message: RegExp, reason: ErrorReason][] = [
  [404, /^task .*not found/i, 'TASK_NOT_FOUND'],
  [404, /extended card/i, 'EXTENDED_AGENT_CARD_NOT_CONFIGURED'],
  [409, /cancel/i, 'TASK_NOT_CANCELABLE'],
  [501, /push notification/i, 'PUSH_NOTIFICATION_NOT_SUPPORTED'],
  [501, /not supported/i, 'UNSUPPORTED_OPERATION'],
  [502, /^invalid agent response/i, 'INVALID_AGENT_RESPONSE'],
];

function reasonOfMessage(status: number, message: unknown): ErrorReason | undefined {
  if (typeof message !== 'string') return undefined;
  return REASON_OF_BARE_MESSAGE.find(([given, pattern]) => given === status && pattern.test(message))?.[2];
}

/** Takes `TASK_NOT_FOUND`, and the `…/task-not-found` that ends the type of a problem+json body. */
export function reasonNamed(name: unknown): ErrorReason | undefined {
  if (typeof name !== 'string') return undefined;
  const wanted = name
    .slice(name.lastIndexOf('/') + 1)
    .toUpperCase()
    .replaceAll('-', '_');
  return REASONS.find((reason) => reason === wanted);
}

/** Many reasons share the code -32000, so it identifies none of them. */
function reasonOfCode(code: number | undefined): ErrorReason | undefined {
  return code === -32000 ? undefined : REASONS.find((reason) => ERROR_TABLE[reason].code === code);
}

function secondsToWait(retryAfter: string | null | undefined): number | undefined {
  if (!retryAfter) return undefined;
  const seconds = /^\d+$/.test(retryAfter)
    ? Number(retryAfter)
    : (Date.parse(retryAfter) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(0, Math.ceil(seconds));
}

/**
 * Reads an error in any form that peers and proxies send: JSON-RPC, `google.rpc.Status`, problem+json,
 * a bare code and message, or no JSON at all. The HTTP status counts last, since revisions disagree on it.
 */
export function peerError(
  body: unknown,
  response: { status: number; headers?: Pick<Headers, 'get'> },
): A2AError {
  const outer = isRecord(body) ? body : {};
  const error = isRecord(outer.error) ? outer.error : outer;
  const attached = [error.details ?? error.data].flat().filter(isRecord);
  const info = errorInfoIn(attached) ?? attached[0];
  const code = typeof error.code === 'number' && error.code < 0 ? error.code : undefined;
  const status =
    response.status === 200 && !code && typeof error.code === 'number' ? error.code : response.status;

  const named = reasonNamed(info?.reason) ?? reasonNamed(error.type);
  const agrees = named && (code === undefined || ERROR_TABLE[named].code === code);
  const reason =
    (agrees ? named : reasonOfCode(code)) ??
    named ??
    reasonOfMessage(status, error.message) ??
    REASON_OF_STATUS[status] ??
    reasonOfCloudflare(status) ??
    'UNKNOWN';
  const said = [error.message, error.detail, error.title, outer.error].find(
    (text) => text && typeof text === 'string',
  );
  return new A2AError(
    reason,
    (said as string | undefined) ?? `The agent answered with HTTP status ${status}`,
    {
      code,
      httpStatus: status === 200 ? undefined : status,
      details: attached.filter((detail): detail is ErrorDetail => typeof detail['@type'] === 'string'),
      retryAfterSeconds: secondsToWait(response.headers?.get('retry-after')),
    },
  );
}

/** The peer has no such route, so it cannot have acted on the request. */
export function isUnrouted(error: unknown): boolean {
  return hasReason(error, 'METHOD_NOT_FOUND', 'METHOD_NOT_ALLOWED');
}

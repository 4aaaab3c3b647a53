import { isRecord } from '../support/json.ts';
import { quote } from '../support/text.ts';
import type { Metadata } from './types.ts';

export { quote };

/** JSON-RPC has no code for refused credentials or overload. The ErrorInfo reason tells them apart. */
const SERVER_ERROR = -32000;

/** The one error table (§5.4): JSON-RPC code, HTTP status and gRPC status for each reason. */
export const ERROR_TABLE = {
  TASK_NOT_FOUND: { code: -32001, http: 404, status: 'NOT_FOUND' },
  TASK_NOT_CANCELABLE: { code: -32002, http: 400, status: 'FAILED_PRECONDITION' },
  PUSH_NOTIFICATION_NOT_SUPPORTED: { code: -32003, http: 400, status: 'FAILED_PRECONDITION' },
  UNSUPPORTED_OPERATION: { code: -32004, http: 400, status: 'FAILED_PRECONDITION' },
  CONTENT_TYPE_NOT_SUPPORTED: { code: -32005, http: 400, status: 'INVALID_ARGUMENT' },
  INVALID_AGENT_RESPONSE: { code: -32006, http: 500, status: 'INTERNAL' },
  EXTENDED_AGENT_CARD_NOT_CONFIGURED: { code: -32007, http: 400, status: 'FAILED_PRECONDITION' },
  EXTENSION_SUPPORT_REQUIRED: { code: -32008, http: 400, status: 'FAILED_PRECONDITION' },
  VERSION_NOT_SUPPORTED: { code: -32009, http: 400, status: 'FAILED_PRECONDITION' },
  TASK_GENERATION_MISMATCH: { code: -32010, http: 409, status: 'ABORTED' },

  PARSE_ERROR: { code: -32700, http: 400, status: 'INVALID_ARGUMENT' },
  INVALID_REQUEST: { code: -32600, http: 400, status: 'INVALID_ARGUMENT' },
  METHOD_NOT_FOUND: { code: -32601, http: 404, status: 'NOT_FOUND' },
  INVALID_PARAMS: { code: -32602, http: 400, status: 'INVALID_ARGUMENT' },
  INTERNAL_ERROR: { code: -32603, http: 500, status: 'INTERNAL' },

  METHOD_NOT_ALLOWED: { code: -32600, http: 405, status: 'UNIMPLEMENTED' },
  REQUEST_TOO_LARGE: { code: -32600, http: 413, status: 'RESOURCE_EXHAUSTED' },
  FILE_NOT_FOUND: { code: SERVER_ERROR, http: 404, status: 'NOT_FOUND' },
  UNAUTHENTICATED: { code: SERVER_ERROR, http: 401, status: 'UNAUTHENTICATED' },
  PERMISSION_DENIED: { code: SERVER_ERROR, http: 403, status: 'PERMISSION_DENIED' },
  RESOURCE_EXHAUSTED: { code: SERVER_ERROR, http: 429, status: 'RESOURCE_EXHAUSTED' },
  UNAVAILABLE: { code: SERVER_ERROR, http: 503, status: 'UNAVAILABLE' },

  // Raised by the client.
  UNREACHABLE: { code: SERVER_ERROR, http: 503, status: 'UNAVAILABLE' },
  CONNECTION_LOST: { code: SERVER_ERROR, http: 503, status: 'UNAVAILABLE' },
  TIMEOUT: { code: SERVER_ERROR, http: 504, status: 'DEADLINE_EXCEEDED' },
  CARD_NOT_FOUND: { code: SERVER_ERROR, http: 404, status: 'NOT_FOUND' },
  UNTRUSTED_ORIGIN: { code: SERVER_ERROR, http: 502, status: 'FAILED_PRECONDITION' },
  UNTRUSTED_CARD: { code: SERVER_ERROR, http: 502, status: 'FAILED_PRECONDITION' },
  UNKNOWN: { code: SERVER_ERROR, http: 500, status: 'UNKNOWN' },
} as const;

/** The kind of an `A2AError`, such as `TASK_NOT_FOUND`. It is the same in every binding. */
export type ErrorReason = keyof typeof ERROR_TABLE;

/** A `google.rpc` detail, such as ErrorInfo or BadRequest. */
export type ErrorDetail = Metadata & { '@type': string };

export interface A2AErrorOptions {
  cause?: unknown;
  details?: ErrorDetail[];
  retryAfterSeconds?: number;
  /** Override the table's values with what a peer really sent. */
  code?: number;
  httpStatus?: number;
}

const BRAND = Symbol.for('tasuki.A2AError');

/**
 * Every protocol failure, on the server and in the client. Tell them apart by `reason`.
 *
 * @example
 * try {
 *   await client.getTask(taskId);
 * } catch (error) {
 *   if (!(error instanceof A2AError) || error.reason !== 'TASK_NOT_FOUND') throw error;
 * }
 */
export class A2AError extends Error {
  /** The name is always `A2AError`. */
  override readonly name = 'A2AError';
  /** The kind of failure, such as `TASK_NOT_FOUND`. */
  readonly reason: ErrorReason;
  /** The JSON-RPC code, whichever binding carried the error. */
  readonly code: number;
  /** The HTTP status that goes with the error. */
  readonly httpStatus: number;
  /** Further facts about the failure, such as the fields that were invalid. */
  readonly details: ErrorDetail[];
  /** How long to wait before trying again, if the server said so. */
  readonly retryAfterSeconds?: number;
  /** From the client, if a send failed: the id that its message had. */
  messageId?: string;

  /** Makes an error with the code and the HTTP status that go with `reason`. */
  constructor(reason: ErrorReason, message: string, options: A2AErrorOptions = {}) {
    super(message, 'cause' in options ? { cause: options.cause } : undefined);
    this.reason = reason;
    this.code = options.code ?? ERROR_TABLE[reason].code;
    this.httpStatus = options.httpStatus ?? ERROR_TABLE[reason].http;
    this.details = options.details ?? [];
    this.retryAfterSeconds = options.retryAfterSeconds;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** The task that the error is about, if it says. */
  get taskId(): string | undefined {
    return infoOf(this, 'taskId');
  }

  /** Checks a brand symbol, so that `instanceof` works between two copies of the package. */
  static override [Symbol.hasInstance](value: unknown): value is A2AError {
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}

export const ERROR_INFO = 'type.googleapis.com/google.rpc.ErrorInfo';
const BAD_REQUEST = 'type.googleapis.com/google.rpc.BadRequest';

export function errorInfoIn<Detail extends Metadata>(details: Detail[]): Detail | undefined {
  return details.find((detail) => detail['@type'] === ERROR_INFO);
}

/** A value in the metadata of an error's ErrorInfo. */
export function infoOf({ details }: A2AError, name: string): string | undefined {
  const metadata = errorInfoIn(details)?.metadata;
  return isRecord(metadata) && typeof metadata[name] === 'string' ? metadata[name] : undefined;
}

/** The details to send with an error: its ErrorInfo, then the rest. */
export function wireDetails(error: A2AError): ErrorDetail[] {
  const given = errorInfoIn(error.details);
  const info = { ...given, '@type': ERROR_INFO, reason: error.reason, domain: 'a2a-protocol.org' };
  return [info, ...error.details.filter((detail) => detail !== given)];
}

export interface FieldViolation {
  field: string;
  description: string;
}

export function describeViolations(violations: FieldViolation[]): string {
  return violations
    .map(({ field, description }) => (field ? `${field}: ${description}` : description))
    .join('; ');
}

export function invalidParams(...fieldViolations: FieldViolation[]): A2AError {
  return new A2AError('INVALID_PARAMS', `Invalid parameters: ${describeViolations(fieldViolations)}`, {
    details: [{ '@type': BAD_REQUEST, fieldViolations }],
  });
}

export const invalidField = (field: string, description: string) => invalidParams({ field, description });

export const invalidResponse = (message: string) => new A2AError('INVALID_AGENT_RESPONSE', message);

export function aboutTask(taskId: string): ErrorDetail[] {
  return [{ '@type': ERROR_INFO, metadata: { taskId } }];
}

/** For a call that is refused before any of it is done. Its metadata tells the client that it may repeat the call. */
export function notTaken(message: string): A2AError {
  const details = [{ '@type': ERROR_INFO, metadata: { taken: 'false' } }];
  return new A2AError('UNAVAILABLE', message, { retryAfterSeconds: 1, details });
}

export function wasNotTaken(error: unknown): error is A2AError {
  return error instanceof A2AError && error.reason === 'UNAVAILABLE' && infoOf(error, 'taken') === 'false';
}

export function taskNotFound(taskId: string): A2AError {
  return new A2AError('TASK_NOT_FOUND', `Task ${quote(taskId)} was not found`, {
    details: aboutTask(taskId),
  });
}

export function generationMismatch(taskId: string, expectedGeneration: string, current: number): A2AError {
  const metadata = { taskId, expectedGeneration, currentGeneration: String(current) };
  return new A2AError(
    'TASK_GENERATION_MISMATCH',
    `The task is at generation ${current}, not ${expectedGeneration}, so the message was not taken. Read the task again`,
    { details: [{ '@type': ERROR_INFO, metadata }] },
  );
}

export function hasReason(error: unknown, ...reasons: ErrorReason[]): boolean {
  return error instanceof A2AError && reasons.includes(error.reason);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

const REMOTE = Symbol.for('tasuki.A2AError.borrowed');

/** Marks the failure of a call to another agent, so that it is not mistaken for this agent's own error. */
export function markAsRemoteError<Thrown>(error: Thrown): Thrown {
  return error instanceof A2AError ? Object.defineProperty(error, REMOTE, { value: true }) : error;
}

export function isOwnError(error: unknown): error is A2AError {
  return error instanceof A2AError && !(REMOTE in error);
}

const RETRYABLE = new Set<ErrorReason>([
  'UNREACHABLE',
  'CONNECTION_LOST',
  'TIMEOUT',
  'UNAVAILABLE',
  'RESOURCE_EXHAUSTED',
]);

/** Whether the same call might succeed later. */
export function isRetryable(error: unknown): error is A2AError {
  return error instanceof A2AError && RETRYABLE.has(error.reason);
}

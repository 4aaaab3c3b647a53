import { type DescMessage, fromBinary, toJson } from '@bufbuild/protobuf';
import { type Any, AnySchema } from '@bufbuild/protobuf/wkt';
import { Metadata, type StatusObject, status } from '@grpc/grpc-js';
import {
  A2AError,
  ERROR_INFO,
  ERROR_TABLE,
  type ErrorDetail,
  type ErrorReason,
  wireDetails,
} from '../../protocol/errors.ts';
import { peerError, reasonNamed } from '../peer-error.ts';
import { encode, registry } from './schema.ts';

const STATUS = registry.getMessage('google.rpc.Status') as DescMessage;
const DETAILS_KEY = 'grpc-status-details-bin';
const RETRY_INFO = 'type.googleapis.com/google.rpc.RetryInfo';

/** A status travels in trailers, and clients refuse more than 8 KiB of those. */
const MAX_MESSAGE_LENGTH = 400;

export function statusOfError(error: A2AError): StatusObject {
  const code = status[ERROR_TABLE[error.reason].status];
  const message = Buffer.from(error.message.slice(0, MAX_MESSAGE_LENGTH)).toString();
  const details = wireDetails(error).filter((detail) =>
    registry.getMessage(detail['@type'].replace(/.*\//, '')),
  );
  if (error.retryAfterSeconds !== undefined)
    details.push({ '@type': RETRY_INFO, retryDelay: `${error.retryAfterSeconds}s` });
  const metadata = new Metadata();
  metadata.set(DETAILS_KEY, encode(STATUS, { code, message, details }));
  return { code, details: message, metadata };
}

/** For a peer that sends no ErrorInfo, as 0.3 servers do. */
const REASON_OF_CODE: Partial<Record<status, ErrorReason>> = {
  [status.CANCELLED]: 'CONNECTION_LOST',
  [status.INVALID_ARGUMENT]: 'INVALID_PARAMS',
  [status.DEADLINE_EXCEEDED]: 'TIMEOUT',
  [status.NOT_FOUND]: 'TASK_NOT_FOUND',
  [status.PERMISSION_DENIED]: 'PERMISSION_DENIED',
  [status.RESOURCE_EXHAUSTED]: 'RESOURCE_EXHAUSTED',
  [status.FAILED_PRECONDITION]: 'UNSUPPORTED_OPERATION',
  [status.UNIMPLEMENTED]: 'METHOD_NOT_FOUND',
  [status.INTERNAL]: 'INTERNAL_ERROR',
  [status.UNAVAILABLE]: 'CONNECTION_LOST',
  [status.UNAUTHENTICATED]: 'UNAUTHENTICATED',
};

/** Python's 0.3 server begins its text with the error's class, such as `TaskNotCancelableError:`. */
function reasonInText(text: string): ErrorReason | undefined {
  return reasonNamed(/^(\w+)Error:/.exec(text)?.[1]?.replace(/\B[A-Z]/g, '_$&'));
}

/** Details that are malformed or of an unknown type must not hide the error that they came with. */
function detailsIn(metadata: Metadata | undefined): ErrorDetail[] {
  try {
    const { details } = fromBinary(STATUS, metadata?.get(DETAILS_KEY)[0] as Buffer) as unknown as {
      details: Any[];
    };
    const known = details.filter(({ typeUrl }) => registry.getMessage(typeUrl.replace(/.*\//, '')));
    return known.map((detail) => toJson(AnySchema, detail, { registry }) as ErrorDetail);
  } catch {
    return [];
  }
}

export function errorOfStatus({ code, details: text, metadata }: StatusObject): A2AError {
  // A proxy that speaks no gRPC answers with an HTTP status alone.
  const httpStatus = /^Received HTTP status code (504|52\d)$/.exec(text)?.[1];
  if (httpStatus) return peerError(undefined, { status: Number(httpStatus) });
  const details = detailsIn(metadata);
  const find = (type: string) => details.find((detail) => detail['@type'] === type);
  const reason =
    reasonNamed(find(ERROR_INFO)?.reason) ?? reasonInText(text) ?? REASON_OF_CODE[code] ?? 'UNKNOWN';
  const retryDelay = find(RETRY_INFO)?.retryDelay;
  return new A2AError(reason, text || `The agent answered with gRPC status ${status[code]}`, {
    details,
    retryAfterSeconds:
      retryDelay === undefined ? undefined : Math.ceil(Number.parseFloat(String(retryDelay))),
  });
}

import { A2AError } from './errors.ts';
import type { Operation } from './service.ts';

/**
 * How one version writes requests and results on one binding. Readers give the 1.0 shape, not yet validated:
 * what is malformed is passed on as it is, for the one validator to name.
 */
export interface Dialect {
  readRequest(operation: Operation, params: unknown): unknown;
  writeRequest(operation: Operation, request: object): unknown;
  readResult(operation: Operation, result: unknown): unknown;
  writeResult(operation: Operation, result: object): unknown;
  readPart(part: unknown): unknown;
}

const unchanged = (_operation: Operation, value: unknown) => value;

export const CURRENT_DIALECT: Dialect = {
  readRequest: unchanged,
  writeRequest: unchanged,
  readResult: unchanged,
  writeResult: unchanged,
  readPart: (part) => part,
};

export function missingOperation(version: string, operation: Operation): never {
  const inWords = operation.replace(/\B[A-Z]/g, ' $&').toLowerCase();
  throw new A2AError('UNSUPPORTED_OPERATION', `A2A ${version} has no way to ${inWords}`);
}

/** Deviations of a peer that cannot be detected from what it sends, and so must be configured. */
export interface Quirks {
  /** Its 0.3 protobuf messages hold a file as base64 text where the bytes should be. */
  base64Twice?: boolean;
}

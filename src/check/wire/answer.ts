import type { HttpResponse } from '../../bindings/transport.ts';
import type { ErrorReason } from '../../protocol/errors.ts';
import type { Operation, ResultOf } from '../../protocol/service.ts';
import type { Metadata } from '../../protocol/types.ts';
import { isRecord } from '../../support/json.ts';
import type { Caller } from '../callers.ts';
import type { Evidence } from '../report.ts';

/** An error as it was sent. */
interface WireError {
  /** The JSON-RPC code, the HTTP status or the name of the gRPC status. */
  code: unknown;
  /** Its `google.rpc.ErrorInfo`. */
  info?: Metadata;
  message: string;
  /** How a tolerant client would classify it. This guides the run, but never decides whether a code is right. */
  meaning: ErrorReason;
}

export type HttpHead = Omit<HttpResponse, 'chunks'>;

export interface Exchange {
  evidence: Evidence;
  /** `left` means that the checker closed it. `lingered` means that a stream stayed open after the task had settled. */
  ending: 'closed' | 'left' | 'lingered' | 'timeout' | 'broken';
  /** Why it ended in `timeout` or `broken`. */
  problem?: string;
  http?: HttpHead;
  /** The JSON of the body or of each event, as sent. It is `undefined` for text that is not JSON. */
  frames: unknown[];
}

export interface Answer<Name extends Operation = Operation> extends Exchange {
  operation: Name;
  /** The id of a JSON-RPC request that was sent as the codec wrote it. */
  requestId?: unknown;
  /** Of the message that was sent. */
  messageId?: unknown;
  /** The request was invalid on purpose, so an echo of it is not held against the agent. */
  isMalformed?: boolean;
  error?: WireError;
  /** The results as sent, less the JSON-RPC envelope. gRPC's are ProtoJSON. */
  payloads: unknown[];
  /** The payloads that could be read, in canonical form. Checks of behaviour use these, and checks of format never do. */
  results: ResultOf<Name>[];
  /** Why one could not be read. */
  unreadable?: string;
}

export interface Call {
  request: Metadata;
  caller: Caller;
  headers: Record<string, string>;
  signal: AbortSignal;
  query?: Record<string, string>;
  /** Replaces the text of an HTTP body. */
  rewrite?: (body: string) => string;
  /** On a live stream, the inputs after the request. */
  laterInputs?: AsyncIterable<Metadata>;
  onPayload(payload: unknown): void;
}

/** Makes one call, and fills in the answer as it arrives. It throws if the exchange breaks. */
export type Wire = (call: Call, answer: Answer) => Promise<void>;

/** The most characters that are read of one answer or stream. */
export const MAX_ANSWER_LENGTH = 16 * 1024 * 1024;

/** More than a report shows, so that a secret is never cut in two before it is removed. */
const MAX_RECORDED_LENGTH = 32 * 1024;

export function record({ evidence }: Exchange, text: string): void {
  evidence.response += text.slice(0, Math.max(0, MAX_RECORDED_LENGTH - evidence.response.length));
}

export function newExchange(): Exchange {
  return { evidence: { request: '', response: '' }, ending: 'closed', frames: [] };
}

/** A member of JSON that has not been validated. */
export function at(value: unknown, ...path: string[]): unknown {
  return path.reduce((inner, name) => (isRecord(inner) ? inner[name] : undefined), value);
}

export function itemsAt(value: unknown, ...path: string[]): unknown[] {
  const list = at(value, ...path);
  return Array.isArray(list) ? list : [];
}

export function isRefusal({ error }: Answer): boolean {
  return error?.meaning === 'UNAUTHENTICATED' || error?.meaning === 'PERMISSION_DENIED';
}

export function codeOf({ code, info }: Pick<WireError, 'code' | 'info'>): string {
  const name = typeof code === 'number' && code > 0 ? `HTTP ${code}` : String(code);
  return info?.reason && info.reason !== code ? `${name} ${info.reason}` : name;
}

/** Describes the answer, in words that can follow "got". */
export function outcomeOf({ error, problem, unreadable, payloads }: Answer): string {
  if (error) return codeOf(error);
  if (problem) return `no whole answer (${problem})`;
  if (unreadable) return `an unreadable answer (${unreadable})`;
  return payloads.length > 0 ? 'a success' : 'an empty answer';
}

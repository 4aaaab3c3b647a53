import { ERROR_TABLE, type ErrorReason } from '../../protocol/errors.ts';
import { type Finding, fail, pass, warn } from '../finding.ts';
import { type Answer, codeOf, outcomeOf } from './answer.ts';
import type { Link } from './link.ts';

/** Revision 1.0.0 had other statuses for these, and both revisions are "1.0" on the wire. */
const FIRST_REVISION: Partial<Record<ErrorReason, (number | string)[]>> = {
  TASK_NOT_CANCELABLE: [409],
  CONTENT_TYPE_NOT_SUPPORTED: [415],
  PUSH_NOTIFICATION_NOT_SUPPORTED: ['UNIMPLEMENTED'],
  UNSUPPORTED_OPERATION: ['UNIMPLEMENTED'],
  VERSION_NOT_SUPPORTED: ['UNIMPLEMENTED'],
};

const SERVER_FAULTS: unknown[] = [500, -32603, 'INTERNAL', 'UNKNOWN'];

/** One of the nine that A2A defines, as opposed to those of JSON-RPC and HTTP. */
export function isA2aError(reason: unknown): boolean {
  const code = ERROR_TABLE[reason as ErrorReason]?.code;
  return code < -32000 && code > -32100;
}

function codeFor({ binding }: Link, reason: ErrorReason): number | string {
  const { code, http, status } = ERROR_TABLE[reason];
  return binding === 'JSONRPC' ? code : binding === 'GRPC' ? status : http;
}

/** Compares an error with the table in §5.4. Any of `reasons` will do, and the first is the one to name. */
export function expectError(
  link: Link,
  answer: Answer,
  ...reasons: [ErrorReason, ...ErrorReason[]]
): Finding {
  const { error } = answer;
  const wanted = codeOf({
    code: codeFor(link, reasons[0]),
    info: isA2aError(reasons[0]) ? { reason: reasons[0] } : undefined,
  });
  const mismatch = `Expected ${wanted}, got ${outcomeOf(answer)}`;
  if (!error) return fail(mismatch, answer);

  // Several errors share a status, so the reason must match too. Another check tests that a reason is present.
  const named = link.binding === 'JSONRPC' ? undefined : error.info?.reason;
  const plausible = reasons.filter((reason) =>
    isA2aError(reason) ? (named ?? reason) === reason : !isA2aError(named),
  );
  if (plausible.some((reason) => codeFor(link, reason) === error.code))
    return pass(`Got ${codeOf(error)}`, answer);
  if (plausible.some((reason) => FIRST_REVISION[reason]?.includes(error.code as number)))
    return link.isLegacy
      ? pass(`Got ${codeOf(error)}`, answer)
      : warn(`${mismatch}, which revision 1.0.0 had and 1.0.1 changed`, answer);
  const isUnmapped = link.isLegacy && link.binding !== 'JSONRPC' && !SERVER_FAULTS.includes(error.code);
  return isUnmapped ? warn(`${mismatch}; 0.3 fixes no status for it`, answer) : fail(mismatch, answer);
}

import { isRecord } from '../../support/json.ts';
import { both, type Check, CURRENT, CURRENT_JSON_RPC, CURRENT_REST, JSON_RPC, OVER_HTTP } from '../check.ts';
import { type Answer, at, codeOf } from '../wire/answer.ts';
import { isA2aError } from '../wire/expect-error.ts';
import { contentTypeOf } from '../wire/http.ts';
import { JSON_TYPES } from './card-serving.ts';
import { everyAnswer } from './every-answer.ts';

const when = (isWrong: unknown, problem: string) => (isWrong ? [problem] : []);

function envelopeProblems(frame: unknown, { requestId }: Answer): string[] {
  if (!isRecord(frame)) return ['an answer is not a JSON object'];
  const { jsonrpc, id, error } = frame;
  return [
    ...when(jsonrpc !== '2.0', 'jsonrpc is not "2.0"'),
    ...when(requestId !== undefined && id !== requestId, "the id is not the request's"),
    ...when('result' in frame === 'error' in frame, 'an answer has both result and error, or neither'),
    ...when(error && !Number.isInteger(at(error, 'code')), 'an error has no whole number for a code'),
    ...when(error && typeof at(error, 'message') !== 'string', 'an error has no message'),
  ];
}

function errorInfoProblems({ error }: Answer): string[] | undefined {
  if (!error || !(isA2aError(error.meaning) || error.code === 404)) return undefined;
  if (!error.info) return [`${codeOf(error)} has no ErrorInfo`];
  return when(error.info.domain !== 'a2a-protocol.org', 'the domain is not a2a-protocol.org');
}

const ERROR_INFO_FIX =
  'Attach a google.rpc.ErrorInfo with the reason, such as TASK_NOT_FOUND, and the domain a2a-protocol.org.';

export const ENVELOPES: Check[] = [
  {
    id: 'jsonrpc-envelope',
    title: 'Answers and events are JSON-RPC 2.0 responses',
    section: '9.1',
    fix: "Wrap each answer and each event in an object with jsonrpc, the request's id, and result or error.",
    ...everyAnswer(
      (answer) =>
        answer.frames.length > 0
          ? answer.frames.flatMap((frame) => envelopeProblems(frame, answer))
          : undefined,
      JSON_RPC,
    ),
  },
  {
    id: 'json-content-type',
    title: 'JSON answers say that they are JSON',
    section: '9.1',
    fix: 'Send Content-Type: application/json, or on HTTP+JSON application/a2a+json.',
    ...everyAnswer((answer) => {
      const type = contentTypeOf(answer);
      if (!answer.frames[0] || type === 'text/event-stream') return undefined;
      const isProblemReport = answer.error && type === 'application/problem+json';
      return when(
        !JSON_TYPES.includes(type) && !isProblemReport,
        `an answer has the type ${type || 'of none'}`,
      );
    }, OVER_HTTP),
  },
  {
    id: 'rest-error-body',
    title: 'An HTTP error has a google.rpc.Status body',
    section: '11.6',
    fix: 'Answer with {"error": {"code", "status", "message", "details"}}, where code is the HTTP status.',
    // Two examples in §6 show application/problem+json.
    advisory: true,
    ...everyAnswer(({ http, frames: [body] }) => {
      if (!http || http.status < 400) return undefined;
      const isRight =
        at(body, 'error', 'code') === http.status && typeof at(body, 'error', 'message') === 'string';
      return when(!isRight, `HTTP ${http.status} has another body`);
    }, CURRENT_REST),
  },
  {
    id: 'error-info',
    title: 'On HTTP+JSON and gRPC, an A2A error has its ErrorInfo',
    section: '11.6',
    fix: ERROR_INFO_FIX,
    ...everyAnswer(
      errorInfoProblems,
      both({ name: 'HTTP+JSON or gRPC', has: (link) => !JSON_RPC.has(link) }, CURRENT),
    ),
  },
  {
    id: 'jsonrpc-error-info',
    title: 'On JSON-RPC, an A2A error has its ErrorInfo',
    section: '9.5',
    fix: ERROR_INFO_FIX,
    // A MUST in revision 1.0.0, and a SHOULD in 1.0.1.
    advisory: true,
    ...everyAnswer(errorInfoProblems, CURRENT_JSON_RPC),
  },
];

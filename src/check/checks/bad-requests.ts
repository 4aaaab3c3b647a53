import type { ErrorReason } from '../../protocol/errors.ts';
import type { Metadata } from '../../protocol/types.ts';
import { type Check, CURRENT, CURRENT_REST, JSON_RPC, onEach } from '../check.ts';
import { unknownTask } from '../scenarios/probe.ts';
import { sendPrompt } from '../scenarios/shared.ts';
import { expectError } from '../wire/expect-error.ts';

const INVALID = 'Validate the request first, and answer -32602, HTTP 400 or INVALID_ARGUMENT.';

function malformedCall(
  corrupt: (call: Metadata) => Metadata | string,
  ...reasons: [ErrorReason, ...ErrorReason[]]
) {
  function rewrite(body: string) {
    const corrupted = corrupt(JSON.parse(body));
    return typeof corrupted === 'string' ? corrupted : JSON.stringify(corrupted);
  }
  return onEach(
    async (link) => expectError(link, await link.call('GetTask', unknownTask(), { rewrite }), ...reasons),
    JSON_RPC,
  );
}

function malformedMessage(fields: object) {
  return onEach(async (link) => {
    const answer = await sendPrompt(link, fields);
    answer.isMalformed = true;
    return expectError(link, answer, 'INVALID_PARAMS', 'INVALID_REQUEST');
  }, CURRENT);
}

export const BAD_REQUESTS: Check[] = [
  {
    id: 'jsonrpc-parse-error',
    title: 'Broken JSON gives -32700',
    section: '9.5',
    fix: "Turn the body parser's failure into a JSON-RPC error with the code -32700.",
    run: malformedCall(() => '{"jsonrpc": "2.0", "id": 1, ', 'PARSE_ERROR'),
  },
  {
    id: 'jsonrpc-invalid-request',
    title: 'A request with no method gives -32600',
    section: '9.5',
    fix: 'Answer -32600 to JSON that is not a JSON-RPC request.',
    run: malformedCall((call) => ({ ...call, method: undefined }), 'INVALID_REQUEST'),
  },
  {
    id: 'jsonrpc-unknown-method',
    title: 'An unknown method gives -32601',
    section: '9.5',
    fix: 'Answer -32601 to a method that is not served.',
    run: malformedCall((call) => ({ ...call, method: 'NoSuchMethod' }), 'METHOD_NOT_FOUND'),
  },
  {
    id: 'jsonrpc-invalid-params',
    title: 'Parameters of the wrong type give -32602',
    section: '9.5',
    fix: INVALID,
    run: malformedCall((call) => ({ ...call, params: { id: { not: 'text' } } }), 'INVALID_PARAMS'),
  },
  {
    id: 'rest-broken-body',
    title: 'Broken JSON gives HTTP 400',
    section: '3.3.2',
    fix: "Turn the body parser's failure into HTTP 400.",
    run: onEach(async (link) => {
      const rewrite = () => '{"message": ';
      const answer = await sendPrompt(link, { parts: [{ text: '' }] }, { rewrite });
      return expectError(link, answer, 'PARSE_ERROR');
    }, CURRENT_REST),
  },
  {
    id: 'message-needs-parts',
    title: 'A message with no parts is refused',
    section: '5.7',
    fix: INVALID,
    advisory: true,
    run: malformedMessage({ parts: [] }),
  },
  {
    id: 'message-needs-id',
    title: 'A message with no id is refused',
    section: '5.7',
    fix: INVALID,
    advisory: true,
    run: malformedMessage({ messageId: undefined }),
  },
];

import { changing, INTERNAL, REST, set, wrongCode } from './spoilers.ts';

const refusing = (isRefused, code) => ({
  request: (call) => (call.name && isRefused(call) ? { error: { code, message: 'Refused' } } : undefined),
});

function hiding(capability, name, code) {
  const card = ({ capabilities }) => set(capabilities, { [capability]: false });
  return { card, healthy: { card, ...refusing((call) => call.name === name, code) } };
}

export const ERROR_FAULTS = {
  'version-unsupported': { request: ({ headers }) => set(headers, { 'a2a-version': '1.0' }) },
  'version-patch-ignored': refusing(({ headers }) => headers['a2a-version'] !== '1.0', -32009),
  'version-in-query': { request: (call) => set(call, { path: call.path.replace(/\?.*/, '') }) },
  'unknown-fields-ignored': refusing(
    ({ params }) => Object.keys(params).some((name) => name !== 'id'),
    -32602,
  ),
  'unknown-extension-ignored': refusing(({ headers }) => headers['a2a-extensions'], -32008),
  'required-extension': {
    agent: { extensions: [{ uri: 'urn:test:needed', required: true }] },
    request: ({ headers }) => set(headers, { 'a2a-extensions': 'urn:test:needed' }),
  },
  'undeclared-streaming': hiding('streaming', 'SendStreamingMessage', -32004),
  'undeclared-push': hiding('pushNotifications', 'ListTaskPushNotificationConfigs', -32003),
  'undeclared-extended-card': hiding('extendedAgentCard', 'GetExtendedAgentCard', -32004),

  'get-unknown-task': wrongCode('GetTask', -32001),
  'cancel-unknown-task': wrongCode('CancelTask', -32001),
  'subscribe-unknown-task': wrongCode('SubscribeToTask', -32001),
  'send-to-unknown-task': changing('SendMessage', ({ message }) => delete message.taskId),
  'send-to-finished-task': wrongCode('SendMessage', -32004),
  'subscribe-finished-task': wrongCode('SubscribeToTask', -32004),
  'unsupported-media-type': changing('SendMessage', ({ message }) => message.parts.splice(1)),

  'jsonrpc-parse-error': wrongCode('*', -32700),
  'jsonrpc-invalid-request': wrongCode('*', -32600),
  'jsonrpc-unknown-method': wrongCode('*', -32601),
  'jsonrpc-invalid-params': wrongCode('*', -32602),
  'rest-broken-body': {
    via: REST,
    request: ({ text, body }) => (text && !body ? { ...INTERNAL, status: 500 } : undefined),
  },
  'message-needs-parts': changing('SendMessage', ({ message }) => message.parts.push({ text: '' })),
  'message-needs-id': changing('SendMessage', ({ message }) => set(message, { messageId: 'made-up' })),

  'jsonrpc-envelope': { reply: (_call, { body }) => set(body, { id: null }) },
  'json-content-type': { reply: (_call, { headers }) => set(headers, { 'content-type': 'text/plain' }) },
  'rest-error-body': {
    via: REST,
    reply: (_call, reply) => reply.body.error && set(reply, { body: reply.body.error }),
  },
  'error-info': { via: REST, reply: (_call, { body }) => delete body.error?.details },
  'jsonrpc-error-info': { reply: (_call, { body }) => delete body.error?.data },
};

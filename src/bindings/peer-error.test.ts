import { expect, test } from 'vitest';
import { peerError } from './peer-error.ts';

const info = (reason) => ({ '@type': 'type.googleapis.com/google.rpc.ErrorInfo', reason });

test.each([
  ['TASK_NOT_FOUND', 200, { error: { code: -32001, message: 'x' } }],
  ['TASK_NOT_FOUND', 200, { error: { code: -32001, data: info('TASK_NOT_FOUND') } }],
  ['TASK_NOT_CANCELABLE', 409, { error: { code: 409, details: [info('TASK_NOT_CANCELABLE')] } }],
  ['TASK_NOT_CANCELABLE', 400, { code: -32002, message: 'x' }],
  ['TASK_NOT_FOUND', 404, { type: 'https://a2a-protocol.org/errors/task-not-found', title: 'x' }],
  ['TASK_NOT_FOUND', 404, { message: 'Task not found' }],
  ['METHOD_NOT_FOUND', 404, { message: 'Not Found' }],
  ['EXTENDED_AGENT_CARD_NOT_CONFIGURED', 404, { message: 'Authenticated Extended Card is not configured' }],
  ['TASK_NOT_CANCELABLE', 409, { message: 'Task cannot be canceled' }],
  ['INVALID_PARAMS', 422, { message: 'Invalid parameters' }],
  ['PUSH_NOTIFICATION_NOT_SUPPORTED', 501, { message: 'Push Notification is not supported' }],
  ['UNSUPPORTED_OPERATION', 501, { message: 'This operation is not supported' }],
  ['INVALID_AGENT_RESPONSE', 502, { message: 'Invalid agent response' }],
  ['UNAUTHENTICATED', 401, { error: 'invalid_token' }],
  ['UNAVAILABLE', 502, undefined],
  ['UNKNOWN', 200, { error: { code: -31999 } }],
])('%s is read from status %i and %j', (reason, status, body) => {
  expect(peerError(body, { status }).reason).toBe(reason);
});

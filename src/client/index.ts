export { A2AError } from '../protocol/errors.ts';
export { dataOf, textOf } from '../protocol/parts.ts';
export type * from '../protocol/public-types.ts';
export type { CardSignature } from '../protocol/signing/verify-card.ts';
export type { AgentClient } from './agent-client.ts';
export { connect } from './connect.ts';
export type { ConnectOptions, MessageInput, OAuthOptions, SendOptions } from './options.ts';
export { createPushReceiver, type PushReceiver, type PushReceiverOptions } from './push-receiver.ts';
export type { TaskStream } from './task-follower.ts';

export { defineAgent, defineSkill } from './agent/define-agent.ts';
export type {
  AgentDefinition,
  AgentRequest,
  Answer,
  Authorization,
  Content,
  Delegated,
  SkillDefinition,
  TaskHandle,
} from './agent/types.ts';
export type { CustomVerifier } from './auth/custom.ts';
export { A2AError } from './protocol/errors.ts';
export { dataOf, textOf } from './protocol/parts.ts';
export type * from './protocol/public-types.ts';
export type { Caller } from './protocol/service.ts';
export { type AgentHandler, createHandler } from './server/handler.ts';
export type { HandlerOptions, ServeOptions } from './server/options/options.ts';
export type { AgentServer } from './server/serve.ts';
export { serve } from './server/serve.ts';
export type { Usage } from './store/usage-store.ts';
export type { Delivery } from './store/webhook-store.ts';
export type { FileBody } from './support/bytes.ts';

export { currentTask, idempotencyKey } from '../frameworks/context.ts';
export { agentTools } from './agent-tools.ts';
export { type AgentRunOptions, runAgent } from './run-agent.ts';

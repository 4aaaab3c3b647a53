export { idempotencyKey } from '../frameworks/context.ts';
export { agentTools } from './agent-tools.ts';
export { currentTask } from './node-task.ts';
export { type GraphRunOptions, runGraph } from './run-graph.ts';

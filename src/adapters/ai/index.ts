export { currentTask, idempotencyKey } from '../frameworks/context.ts';
export type { RunOptions } from '../frameworks/options.ts';
export { agentTools } from './agent-tools.ts';
export { durableCalls } from './middleware.ts';
export { type ModelSettings, runModel } from './run-model.ts';

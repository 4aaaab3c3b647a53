import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import * as ai from 'ai';
import { runModel } from 'tasuki/ai';

export { agentTools, currentTask, idempotencyKey } from 'tasuki/ai';

const IS_VERSION_7 = 'isStepCount' in ai;

export const modelAt = (baseURL, name = 'small') =>
  createOpenAICompatible({ name: 'scripted', baseURL, includeUsage: true, supportsStructuredOutputs: true })(
    name,
  );

export function build({ url, model, instructions, tools = [], remote, output, options, settings }) {
  const own = tools.map(({ name, schema, needsApproval, execute }) => [
    name,
    ai.tool({ description: name, inputSchema: schema, execute, ...(!IS_VERSION_7 && { needsApproval }) }),
  ]);
  const approvals = tools.map(({ name, needsApproval }) => [
    name,
    needsApproval ? 'user-approval' : undefined,
  ]);
  const all = {
    model: modelAt(url, model),
    tools: { ...Object.fromEntries(own), ...remote },
    output: output && ai.Output.object({ schema: output }),
    ...(IS_VERSION_7
      ? { instructions, toolApproval: Object.fromEntries(approvals) }
      : { system: instructions }),
    ...settings,
  };
  return (task) => runModel(task, all, options);
}

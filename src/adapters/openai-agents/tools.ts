import { type FunctionTool, invokeFunctionTool, type Tool } from '@openai/agents';
import { prepareFunctionToolInput } from '@openai/agents-core/utils/internal';
import { approve } from '../frameworks/approval.ts';
import { record } from '../frameworks/record.ts';
import { callTool } from '../frameworks/tool-call.ts';
import { type Frame, frames, newFrame } from './frame.ts';

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}

/** The input as the tool's schema reads it, with its defaults and transforms. The SDK keeps the schema to itself. */
function checkedInput(tool: FunctionTool, json: string): unknown {
  const result = prepareFunctionToolInput(tool, json)?.result;
  return result?.success ? result.value : parsed(json);
}

/** Each call becomes a group, and its approval is a question inside it. So an agent that is another's tool can ask too. */
function durableFunction(tool: FunctionTool, frame: Frame): FunctionTool {
  const { task, options } = frame;
  const { name } = tool;
  const invoke: FunctionTool['invoke'] = (runContext, json, details) => {
    const id = details?.toolCall?.callId;
    const input = parsed(json);
    return record(task, `${frame.prefix}tool ${frame.round} ${name} ${id}`, async (key) => {
      const policy = async () =>
        (await tool.needsApproval(runContext, checkedInput(tool, json) as never, id)) ? 'ask' : 'run';
      const refusal = await approve(task, options, { name, input }, policy);
      const execute = () =>
        frames.run(newFrame(frame, ''), () => invokeFunctionTool({ tool, runContext, input: json, details }));
      return refusal ?? callTool(task, options, { name, input, id, key }, execute);
    });
  };
  // The tool itself keeps its time limit and checks its output. Around it they would also meet the wait and a refusal.
  const fields = Object.getOwnPropertyDescriptors(tool);
  for (const symbol of Object.getOwnPropertySymbols(tool))
    if (/output.?validator/i.test(String(symbol))) Reflect.deleteProperty(fields, symbol);
  const own = { invoke, needsApproval: async () => false, timeoutMs: undefined };
  return Object.defineProperties({}, { ...fields, ...Object.getOwnPropertyDescriptors(own) }) as FunctionTool;
}

export function durableTool(tool: Tool, frame: Frame): Tool {
  if (tool.type === 'function') return durableFunction(tool, frame);
  if (tool.type === 'hosted_tool' || (tool.type === 'shell' && !tool.shell)) return tool;
  throw new TypeError(
    `runAgent cannot record a ${tool.type} tool, so a replay would repeat it. Use a function tool`,
  );
}

import type { Tool, ToolExecutionOptions, ToolSet } from 'ai';
import type { TaskHandle } from '../../index.ts';
import { approve, type Policy } from '../frameworks/approval.ts';
import type { RunOptions } from '../frameworks/options.ts';
import { record } from '../frameworks/record.ts';
import { callTool } from '../frameworks/tool-call.ts';
import { type Timeouts, toolSignal } from './timeouts.ts';

type Status = string | undefined | { type: string; reason?: string };

/** The settings of version 7 that decide about approval. */
export interface ApprovalSettings {
  toolApproval?:
    | ((facts: object) => Status | Promise<Status>)
    | Record<string, Status | ((input: unknown, facts: object) => Status | Promise<Status>)>;
  toolsContext?: unknown;
  runtimeContext?: unknown;
}

interface ToolRun {
  task: TaskHandle;
  options: RunOptions;
  timeouts: Timeouts;
  /** How many model calls have succeeded. Some providers use the same call ids in each. */
  readonly round: number;
  readonly approval: ApprovalSettings;
}

/** As in the SDK, `toolApproval` goes before the tool's own `needsApproval`. */
async function statusOf(
  { toolApproval, toolsContext = {}, runtimeContext = {} }: ApprovalSettings,
  tools: ToolSet,
  [toolName, input, call]: [string, unknown, ToolExecutionOptions & { context?: unknown }],
): Promise<Status> {
  const { toolCallId, messages } = call;
  if (typeof toolApproval === 'function') {
    const toolCall = { type: 'tool-call', toolCallId, toolName, input };
    return toolApproval({ toolCall, tools, toolsContext, runtimeContext, messages });
  }
  const rule = toolApproval && Object.hasOwn(toolApproval, toolName) ? toolApproval[toolName] : undefined;
  if (typeof rule === 'function')
    return rule(input, { toolCallId, messages, toolContext: call.context, runtimeContext });
  if (rule) return rule;
  const { needsApproval } = tools[toolName] as Tool;
  const isNeeded = typeof needsApproval === 'function' ? await needsApproval(input, call) : needsApproval;
  return isNeeded ? 'user-approval' : undefined;
}

function policyFor(status: Status): Policy {
  const { type, reason = '' } = typeof status === 'object' ? status : { type: status };
  if (type === 'denied') return { refusal: `This call is not allowed, so it did not run. ${reason}`.trim() };
  return type === undefined || type === 'approved' || type === 'not-applicable' ? 'run' : 'ask';
}

/** A tool may be a generator, whose last value is its result. */
async function lastOf(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>);
  return last;
}

/**
 * Each call becomes a group, and its approval is a question inside it. So one `streamText` goes through every wait, and
 * its steps, callbacks and stop conditions are as they would be with no waits.
 */
export function durableTools(run: ToolRun, tools: ToolSet): ToolSet {
  const { task, options } = run;

  function durable(name: string, tool: Tool): Tool {
    const { execute, toModelOutput } = tool;
    if (!execute) return tool;
    const refusals = new Set<unknown>();
    return {
      ...tool,
      needsApproval: undefined,
      async execute(input: unknown, call: ToolExecutionOptions) {
        const id = call.toolCallId;
        const { refusal, output } = await record(task, `tool ${run.round} ${name} ${id}`, async (key) => {
          const policy = async () => policyFor(await statusOf(run.approval, tools, [name, input, call]));
          const refusal = await approve(task, options, { name, input }, policy);
          if (refusal) return { refusal };
          const abortSignal = toolSignal(name, run.timeouts, call.abortSignal);
          const work = () => lastOf(execute.call(tool, input, { ...call, abortSignal }));
          return { output: await callTool(task, options, { name, input, id, key }, work) };
        });
        if (refusal) refusals.add(refusal);
        return refusal ?? output;
      },
      toModelOutput:
        toModelOutput &&
        ((result) =>
          refusals.has(result.output) ? { type: 'text', value: result.output } : toModelOutput(result)),
    } as Tool;
  }

  return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, durable(name, tool)]));
}

import {
  Agent,
  type AgentInputItem,
  type AgentOutputType,
  assistant,
  type RunConfig,
  Runner,
  type RunResult,
  user,
} from '@openai/agents';
import type { TaskHandle } from '../../index.ts';
import { type Final, streamAnswer } from '../frameworks/answer.ts';
import { approve } from '../frameworks/approval.ts';
import { ambient } from '../frameworks/context.ts';
import { checkFinishReason } from '../frameworks/finish-reason.ts';
import { otherCopyOf, type RunOptions, readOptions } from '../frameworks/options.ts';
import { contentOf, conversationOf, type Piece, type Turn } from '../frameworks/prompt.ts';
import { record } from '../frameworks/record.ts';
import { type Frame, frames, newFrame } from './frame.ts';
import { type AnyAgent, durableAgent, makeDurable, plainRun, recordInnerRuns } from './runs.ts';

/** The options of `runAgent`. */
export interface AgentRunOptions<Context = unknown> extends RunOptions {
  /** The agent's input, in place of the conversation. */
  input?: string | AgentInputItem[];
  /** The context that the SDK hands to the agent's tools. */
  context?: Context;
  /** The most turns that the SDK's agent loop may take. */
  maxTurns?: number;
  /** The settings of the SDK's `Runner`, such as `modelProvider`. */
  config?: Partial<RunConfig>;
}

function toBlock(piece: Piece) {
  if ('text' in piece) return { type: 'input_text' as const, text: piece.text };
  const url = `data:${piece.mediaType};base64,${piece.base64}`;
  return piece.mediaType.startsWith('image/')
    ? { type: 'input_image' as const, image: url }
    : { type: 'input_file' as const, file: url, filename: piece.filename };
}

const toItem = (turn: Turn) =>
  turn.role === 'user' ? user(contentOf(turn.pieces, toBlock)) : assistant(turn.text);

/** Only a hosted MCP tool interrupts the run, since the provider makes its calls. */
async function settleInterruptions({ state, interruptions }: RunResult<unknown, AnyAgent>, frame: Frame) {
  const { task, options, round } = frame;
  for (const [index, item] of interruptions.entries()) {
    const call = {
      name: item.name ?? 'a tool',
      input: item.arguments ?? item.rawItem.providerData?.arguments,
    };
    const message = await record(task, `approval ${round} ${index}`, () =>
      approve(task, options, call, () => 'ask'),
    );
    if (message) state.reject(item, { message });
    else state.approve(item);
  }
}

async function loop(
  frame: Frame,
  agent: AnyAgent,
  input: string | AgentInputItem[],
  { config, ...options }: Pick<AgentRunOptions, 'config' | 'context' | 'maxTurns'>,
): Promise<Final> {
  const runner = new Runner(config);
  makeDurable(runner);
  frame.isGuarded = Boolean(config?.outputGuardrails?.length);
  const first = durableAgent(agent, frame);
  // The model's wrapper streams the answer. To the SDK each call is whole, so it may retry one that broke off.
  const settings = { ...options, signal: frame.task.signal };
  const run = (from: unknown): Promise<RunResult<unknown, AnyAgent>> =>
    Reflect.apply(plainRun, runner, [first, from, settings]);
  let result = await run(input);
  while (result.interruptions.length > 0) {
    await settleInterruptions(result, frame);
    result = await run(result.state);
  }
  checkFinishReason(frame.finishReason, frame.options);
  const output: unknown = result.finalOutput;
  if (output === undefined) throw new Error('The agent ended with no output');
  return typeof output === 'string' ? { text: output } : { data: output };
}

/**
 * Runs an agent of the OpenAI Agents SDK for a task. Every model call and tool call is recorded, the answer is streamed,
 * and a tool that needs approval asks the caller. Gives `{ text }`, or with an `outputType` the structured value.
 *
 * @example
 * defineAgent({ name, description, version, resumable: true, run: (task) => runAgent(task, agent) });
 */
export function runAgent<Context, Output extends AgentOutputType>(
  task: TaskHandle,
  agent: Agent<Context, Output>,
  options: AgentRunOptions<Context> = {},
): Promise<
  Output extends 'text' ? { readonly text: string } : ReturnType<Agent<Context, Output>['processFinalOutput']>
> {
  if (typeof agent?.getAllTools !== 'function')
    throw new TypeError('runAgent takes the task, and then an Agent');
  if (!(agent instanceof Agent)) throw new TypeError(otherCopyOf('@openai/agents'));
  const { input, context, maxTurns, config, ...common } = options;
  const checked = readOptions(common);
  recordInnerRuns();
  const result = streamAnswer(task, checked.name, async (answer) => {
    const frame = newFrame({ task, options: checked }, '', answer);
    const items = input ?? (await conversationOf(task, checked.history)).map(toItem);
    return ambient.run({ task }, () =>
      frames.run(frame, () => loop(frame, agent, items, { context, maxTurns, config })),
    );
  });
  return result as never;
}

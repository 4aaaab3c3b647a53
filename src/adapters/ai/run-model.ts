import {
  gateway,
  type LanguageModel,
  type ModelMessage,
  type Output,
  streamText,
  type ToolSet,
  wrapLanguageModel,
} from 'ai';
import type { TaskHandle } from '../../index.ts';
import { type Final, type LiveAnswer, streamAnswer } from '../frameworks/answer.ts';
import { ambient } from '../frameworks/context.ts';
import { checkFinishReason } from '../frameworks/finish-reason.ts';
import { type RunOptions, readOptions, type Settings } from '../frameworks/options.ts';
import { contentOf, conversationOf, type Piece, type Turn } from '../frameworks/prompt.ts';
import { recordUntilSuccess } from '../frameworks/record.ts';
import { recordingMiddleware } from './middleware.ts';
import type { Timeouts } from './timeouts.ts';
import { type ApprovalSettings, durableTools } from './tools.ts';

/** The settings of `streamText`. With no `prompt` or `messages`, the conversation is the prompt. */
export type ModelSettings<Tools extends ToolSet = ToolSet> = Omit<
  Parameters<typeof streamText<Tools>>[0],
  'prompt' | 'messages' | 'output'
> & { prompt?: string | ModelMessage[]; messages?: ModelMessage[] };

const MAX_STEPS = 20;

function toBlock(piece: Piece) {
  if ('text' in piece) return { type: 'text' as const, text: piece.text };
  return { type: 'file' as const, data: piece.base64, mediaType: piece.mediaType, filename: piece.filename };
}

function toMessage(turn: Turn): ModelMessage {
  return turn.role === 'user'
    ? { role: 'user', content: contentOf(turn.pieces, toBlock) }
    : { role: 'assistant', content: turn.text };
}

function resolveModel(model: LanguageModel) {
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  const resolved = typeof model === 'string' ? provider.languageModel(model) : model;
  return resolved as Parameters<typeof wrapLanguageModel>[0]['model'];
}

type AnySettings = ModelSettings & ApprovalSettings & { output?: ReturnType<typeof Output.text> };

async function loop(
  task: TaskHandle,
  given: AnySettings,
  options: Settings,
  answer: LiveAnswer,
): Promise<Final> {
  const { timeout, toolApproval, prompt, messages, ...settings } = given;
  const timeouts: Timeouts = typeof timeout === 'number' ? { totalMs: timeout } : { ...timeout };
  const { toolsContext, runtimeContext } = given;
  const run = { task, options, timeouts, round: 0, approval: { toolApproval, toolsContext, runtimeContext } };
  /** Set from the first real call on. The caller has had the words of the recorded ones. */
  let writer: ReturnType<LiveAnswer['writer']> | undefined;
  const middleware = recordingMiddleware({
    task,
    timeouts,
    show: options.show,
    async record(call) {
      const result = await recordUntilSuccess(task, `model ${run.round + 1}`, () => {
        writer?.end();
        writer = answer.writer();
        return call();
      });
      run.round++;
      return result;
    },
  });

  const result = streamText({
    // The SDK's default of one step would end the run at the first tool call.
    stopWhen: ({ steps }) => steps.length >= MAX_STEPS,
    // The default prints the whole prompt. The error is thrown below.
    onError: () => {},
    ...settings,
    prompt: prompt ?? messages ?? (await conversationOf(task, options.history)).map(toMessage),
    tools: settings.tools && durableTools(run, settings.tools),
    abortSignal: settings.abortSignal ? AbortSignal.any([settings.abortSignal, task.signal]) : task.signal,
    async prepareStep(step) {
      const prepared = await settings.prepareStep?.(step);
      const { toolsContext, runtimeContext } = { ...step, ...prepared } as ApprovalSettings;
      Object.assign(run.approval, { toolsContext, runtimeContext });
      return {
        ...prepared,
        model: wrapLanguageModel({ model: resolveModel(prepared?.model ?? step.model), middleware }),
      };
    },
  });

  const isText = !settings.output || settings.output.name === 'text';
  for await (const part of result.fullStream) {
    if (part.type === 'text-delta' && isText) writer?.write(part.text);
    if (part.type === 'error') throw part.error;
    if (part.type === 'abort')
      throw task.signal.reason ?? settings.abortSignal?.reason ?? new Error('The run was aborted');
  }

  const last = (await result.steps).at(-1);
  const unanswered = last?.toolCalls.find(({ providerExecuted }) => !providerExecuted);
  if (unanswered || last?.content.some(({ type }) => type === 'tool-approval-request'))
    throw new Error(
      'The model gave no answer after its last tool call. Raise stopWhen, and give each tool an execute function',
    );
  if (!last) throw new Error('The model gave no answer');
  checkFinishReason(last.finishReason, options);
  for (const [index, { uint8Array, mediaType }] of last.files.entries())
    await task.file(`${options.name}-${index + 1}`, uint8Array, { mediaType });
  return isText ? { text: last.text } : { data: await result.output };
}

/**
 * Runs `streamText` for a task. Every model call and tool call is recorded, the answer is streamed, and a tool that needs
 * approval asks the caller. Gives `{ text }`, or with `output` the structured value.
 *
 * @example
 * defineAgent({ name, description, version, resumable: true, run: (task) => runModel(task, { model, tools }) });
 */
export function runModel<Tools extends ToolSet, Value>(
  task: TaskHandle,
  settings: ModelSettings<Tools> & { output: Output.Output<Value> },
  options?: RunOptions,
): Promise<Value>;
/** Runs `streamText` for a task, records every model call and tool call, and gives the text of the answer. */
export function runModel<Tools extends ToolSet>(
  task: TaskHandle,
  settings: ModelSettings<Tools>,
  options?: RunOptions,
): Promise<{ readonly text: string }>;
export function runModel(task: TaskHandle, settings: object, options: RunOptions = {}): Promise<unknown> {
  if (!(settings as AnySettings | undefined)?.model)
    throw new TypeError('runModel takes the task, and then the settings of streamText, with a model');
  const checked = readOptions(options);
  return streamAnswer(task, checked.name, (answer) =>
    ambient.run({ task }, () => loop(task, settings as AnySettings, checked, answer)),
  );
}

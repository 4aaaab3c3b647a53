/** Records the calls of every LangChain chat model inside `runGraph`. */
import { BaseCallbackHandler } from '@langchain/core/callbacks/base';
import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import {
  type AIMessage,
  type AIMessageChunk,
  type BaseMessage,
  coerceMessageLikeToMessage,
} from '@langchain/core/messages';
import type { ChatGeneration, LLMResult } from '@langchain/core/outputs';
import { ensureConfig, mergeConfigs, type RunnableConfig } from '@langchain/core/runnables';
import { Channel } from '../frameworks/channel.ts';
import { type CallFacts, callModel } from '../frameworks/model-call.ts';
import { type Frame, frames } from './graph-run.ts';
import { fromJson, toJson } from './serde.ts';

type Model = BaseChatModel;
type CallOptions = RunnableConfig & { response_format?: unknown; ls_structured_output_format?: unknown };

const { _generateUncached: generate, _streamIterator: stream } = BaseChatModel.prototype;

const SILENT_TAGS = ['nostream', 'langsmith:nostream'];

/** A model inside a tool, one that is tagged `nostream`, and one that writes JSON do not speak to the caller. */
function writerFor({ run, tool }: Frame, model: Model, options: CallOptions) {
  const isSilent = [...(options.tags ?? []), ...(model.tags ?? [])].some((tag) => SILENT_TAGS.includes(tag));
  const isStructured = options.response_format ?? options.ls_structured_output_format;
  return tool || isSilent || isStructured ? undefined : run.answer.writer();
}

function noteFacts(facts: CallFacts, message: BaseMessage | undefined): void {
  if (!message) return;
  const { usage_metadata: usage, response_metadata: metadata, contentBlocks, id } = message as AIMessage;
  // `ChatOpenAI` takes a stream that ends early for a whole one. Only its streamed chat completions have `completion`.
  if (metadata.model_provider === 'openai' && 'completion' in metadata && !metadata.finish_reason && !usage)
    throw new Error("The model's response ended before it was complete");
  const reasoning = contentBlocks
    .map((block) => (block.type === 'reasoning' ? block.reasoning : ''))
    .join('');
  if (usage) {
    facts.inputTokens = (facts.inputTokens ?? 0) + usage.input_tokens;
    facts.outputTokens = (facts.outputTokens ?? 0) + usage.output_tokens;
  }
  Object.assign(facts, {
    responseId: id,
    responseModel: metadata.model_name,
    finishReason: metadata.finish_reason ?? metadata.stop_reason,
    reasoning: reasoning || message.additional_kwargs.reasoning_content,
  });
}

async function recorded<Result>(
  frame: Frame,
  [model, prompts, options]: [Model, BaseMessage[][], CallOptions],
  call: (facts: CallFacts, signal: AbortSignal, say?: (text: string) => void) => Promise<Result>,
): Promise<Result> {
  const { run } = frame;
  const { task } = run;
  const name = run.nameOf(
    frame,
    'model',
    prompts.flat().map(({ type, content }) => [type, content]),
  );
  const json = await run.once(name, () => {
    const { ls_provider: provider, ls_model_name: modelName } = model.getLsParams(options as never);
    return callModel(task, { provider, model: modelName, show: run.options.show }, async (facts) => {
      const signal = options.signal ? AbortSignal.any([options.signal, task.signal]) : task.signal;
      const writer = writerFor(frame, model, options);
      try {
        return await toJson(await frames.run(undefined, () => call(facts, signal, writer?.write)));
      } finally {
        writer?.end();
      }
    });
  });
  return fromJson(json);
}

/** A handler that prefers streaming makes `invoke` stream, as LangGraph's own does. */
function tokenHandler(say: (text: string) => void): BaseCallbackHandler {
  const handler = BaseCallbackHandler.fromMethods({
    handleLLMNewToken(token, _index, _run, _parent, _tags, fields) {
      say((fields?.chunk as ChatGeneration | undefined)?.message?.text ?? token);
    },
  });
  return Object.assign(handler, { lc_prefer_streaming: true, awaitHandlers: true });
}

function generateInFrame(this: Model, ...given: Parameters<typeof generate>): Promise<LLMResult> {
  const frame = frames.getStore();
  if (!frame) return generate.apply(this, given);
  const [messages, options, config, ...rest] = given;
  const prompts = messages.map((prompt) => prompt.map(coerceMessageLikeToMessage));
  return recorded(frame, [this, prompts, { ...options, ...config }], async (facts, signal, say) => {
    const heard = say ? mergeConfigs(config, { callbacks: [tokenHandler(say)] }) : config;
    const { generations, llmOutput } = await generate.call(
      this,
      messages,
      { ...options, signal },
      heard,
      ...rest,
    );
    // An `invoke` that streams leaves `finish_reason` and the like out of the message, where a plain one has them.
    for (const { message, generationInfo } of (generations as ChatGeneration[][]).flat())
      message.response_metadata = { ...generationInfo, ...message.response_metadata };
    for (const [first] of generations) noteFacts(facts, (first as ChatGeneration | undefined)?.message);
    const plain = (generations as ChatGeneration[][]).map((choices) =>
      choices.map(({ text, message, generationInfo }) => ({ text, message, generationInfo })),
    );
    return { generations: plain, llmOutput };
  });
}

/** The first time, the code gets each chunk. Later it gets them as one. */
async function* streamInFrame(
  this: Model,
  ...given: Parameters<typeof stream>
): AsyncGenerator<AIMessageChunk> {
  const frame = frames.getStore();
  if (!frame) return yield* stream.apply(this, given);
  const [input, options] = given;
  const prompt = Reflect.get(BaseChatModel, '_convertInputToPromptValue')(input).toChatMessages();
  const chunks = new Channel<AIMessageChunk>();
  let isLive = false;
  const result = recorded(frame, [this, [prompt], ensureConfig(options)], async (facts, signal, say) => {
    isLive = true;
    let whole: AIMessageChunk | undefined;
    for await (const chunk of stream.call(this, input, { ...options, signal })) {
      whole = whole?.concat(chunk) ?? chunk;
      say?.(chunk.text);
      chunks.push(chunk);
    }
    noteFacts(facts, whole);
    return whole;
  });
  void result.catch(() => {}).then(() => chunks.close());
  yield* chunks;
  const whole = await result;
  if (!isLive && whole) yield whole;
}

/** A node holds its model in a closure, and LangChain has no hook that can answer for one. Outside `runGraph` these do nothing. */
export function recordModelCalls(): void {
  Object.assign(BaseChatModel.prototype, {
    _generateUncached: generateInFrame,
    _streamIterator: streamInFrame,
  });
}

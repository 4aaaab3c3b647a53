import {
  type AgentOutputItem,
  type Model,
  type ModelProvider,
  type ModelRequest,
  type StreamEvent,
  Usage,
} from '@openai/agents';
import { type CallFacts, callModel } from '../frameworks/model-call.ts';
import { record, recordUntilSuccess } from '../frameworks/record.ts';
import { type Frame, frames } from './frame.ts';

type Response = Extract<StreamEvent, { type: 'response_done' }>['response'];

const wrappers = new WeakSet<object>();

function reasoningIn(output: AgentOutputItem[]): string {
  const texts = output.flatMap((item): { text: string }[] =>
    item.type === 'reasoning' ? (item.rawContent?.length ? item.rawContent : item.content) : [],
  );
  return texts.map(({ text }) => text).join('\n');
}

async function streamed(model: Model, request: ModelRequest, frame: Frame): Promise<Response> {
  const writer = request.outputType === 'text' && !frame.isGuarded ? frame.answer?.writer() : undefined;
  let response: Response | undefined;
  let modelName: unknown;
  /** Chat completions give `null` until the last chunk. The SDK takes a stream that never gets there for a whole one. */
  let finishReason: string | null | undefined;
  try {
    for await (const event of model.getStreamedResponse(request)) {
      if (event.type === 'output_text_delta') writer?.write(event.delta);
      if (event.type === 'model') {
        const { model, choices } = Object(event.event);
        modelName = model ?? modelName;
        if (choices?.[0]) finishReason ||= choices[0].finish_reason || null;
      }
      if (event.type === 'response_done') response = event.response;
    }
  } finally {
    writer?.end();
  }
  // OpenAI's client ends an aborted stream as if it were whole.
  request.signal?.throwIfAborted();
  if (!response || finishReason === null)
    throw new Error("The model's response ended before it was complete");
  return { ...response, providerData: { model: modelName, finishReason, ...response.providerData } };
}

async function whole(model: Model, request: ModelRequest): Promise<Response> {
  const { responseId = '', usage, output, providerData } = await model.getResponse(request);
  return { id: responseId, usage, output, providerData } as Response;
}

/** The response's `providerData` repeats the instructions and the tools, and is left out. */
async function respond(
  model: Model,
  name: string | undefined,
  given: ModelRequest,
  frame: Frame,
): Promise<Response> {
  const { task, options, answer } = frame;
  const request = {
    ...given,
    signal: given.signal ? AbortSignal.any([given.signal, task.signal]) : task.signal,
  };
  const provider = model.constructor.name.startsWith('OpenAI') ? 'openai' : undefined;
  const call = () =>
    callModel(task, { provider, model: name, show: options.show }, async (facts) => {
      const { id, usage, output, providerData } = await (answer
        ? streamed(model, request, frame)
        : whole(model, request));
      const { inputTokens, outputTokens } = usage;
      const reasoning = reasoningIn(output as AgentOutputItem[]);
      const responseModel = typeof providerData?.model === 'string' ? providerData.model : undefined;
      const finishReason: string | undefined =
        providerData?.finishReason ?? providerData?.incomplete_details?.reason;
      Object.assign(facts, {
        finishReason,
        inputTokens,
        outputTokens,
        responseId: id,
        responseModel,
        reasoning,
      } satisfies CallFacts);
      return { id, usage, output, finishReason };
    });
  // The code around an inner run may catch its failure, so a replay must repeat it.
  const { finishReason, ...response } = await (answer ? recordUntilSuccess : record)(
    task,
    `${frame.prefix}model ${frame.round + 1}`,
    call,
  );
  frame.round++;
  frame.finishReason = finishReason;
  return response;
}

/** Records the model's calls inside a task, and leaves others alone. */
export function durableModel(model: Model, name?: string): Model {
  if (wrappers.has(model)) return model;
  const wrapper: Model = {
    supportsPromptModelSelection: model.supportsPromptModelSelection,
    getRetryAdvice: model.getRetryAdvice?.bind(model),
    async getResponse(request) {
      const frame = frames.getStore();
      if (!frame) return model.getResponse(request);
      const { id, usage, output } = await respond(model, name, request, frame);
      return { responseId: id || undefined, usage: new Usage(usage), output: output as AgentOutputItem[] };
    },
    async *getStreamedResponse(request) {
      const frame = frames.getStore();
      if (!frame) return yield* model.getStreamedResponse(request);
      const response = await respond(model, name, request, frame);
      yield { type: 'response_started' };
      for (const item of response.output)
        for (const part of item.type === 'message' ? item.content : [])
          if (part.type === 'output_text') yield { type: 'output_text_delta', delta: part.text };
      yield { type: 'response_done', response };
    },
  };
  wrappers.add(wrapper);
  return wrapper;
}

export function durableProvider(provider: ModelProvider): ModelProvider {
  if (wrappers.has(provider)) return provider;
  const wrapper: ModelProvider = {
    async getModel(name) {
      const model = await provider.getModel(name);
      return frames.getStore() ? durableModel(model, name || undefined) : model;
    },
  };
  wrappers.add(wrapper);
  return wrapper;
}

import { SpanKind } from '@opentelemetry/api';
import type { TaskHandle } from '../../index.ts';
import type { RunOptions } from './options.ts';
import { FAILED_CALL } from './record.ts';
import { inSpan } from './spans.ts';

/** What a provider said about one call. */
export interface CallFacts {
  inputTokens?: number;
  outputTokens?: number;
  responseModel?: string;
  responseId?: string;
  finishReason?: string;
  reasoning?: string;
}

/** Makes one real call to a model, inside the group that records it: the budget, the span and the tokens. */
export async function callModel<Result>(
  task: TaskHandle,
  { provider, model, show }: { provider?: string; model?: string; show?: RunOptions['show'] },
  call: (facts: CallFacts) => Promise<Result>,
): Promise<Result> {
  const facts: CallFacts = {};
  const attributes = {
    'gen_ai.provider.name': provider,
    'gen_ai.request.model': model,
    'gen_ai.conversation.id': task.contextId,
  };
  try {
    await task.checkBudget();
    return await inSpan(['chat', model], SpanKind.CLIENT, attributes, async (span) => {
      const result = await call(facts);
      span.setAttributes({
        'gen_ai.response.id': facts.responseId,
        'gen_ai.response.model': facts.responseModel,
        'gen_ai.response.finish_reasons': facts.finishReason ? [facts.finishReason] : undefined,
        'gen_ai.usage.input_tokens': facts.inputTokens,
        'gen_ai.usage.output_tokens': facts.outputTokens,
      });
      const { inputTokens, outputTokens } = facts;
      await task.usage({ inputTokens, outputTokens, model: model ?? facts.responseModel });
      if (show?.reasoning && facts.reasoning) await task.progress(facts.reasoning);
      return result;
    });
  } catch (error) {
    if (error instanceof Error) Reflect.defineProperty(error, FAILED_CALL, { value: true });
    throw error;
  }
}

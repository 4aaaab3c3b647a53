import type { RunOptions } from './options.ts';

/** As the AI SDK, OpenAI, Anthropic and Google spell them. */
const FAILED = /^(error|content[-_]filter|safety)$/i;
const TRUNCATED = /^(length|max_tokens|max_output_tokens)$/i;

/** Throws if the model's last response is only part of an answer. */
export function checkFinishReason(reason: string | undefined, { allowTruncated }: RunOptions): void {
  if (FAILED.test(reason ?? '')) throw new Error(`The model did not finish its answer: ${reason}`);
  if (TRUNCATED.test(reason ?? '') && !allowTruncated)
    throw new Error(
      "The answer was cut off at the model's token limit. Raise that limit, or set allowTruncated",
    );
}

/** A model's response as it is recorded. These parts are the same in versions 3 and 4 of the SDK's provider interface. */
import type { LanguageModelMiddleware } from 'ai';
import type { CallFacts } from '../frameworks/model-call.ts';

export type WrapStream = NonNullable<LanguageModelMiddleware['wrapStream']>;
export type WrapGenerate = NonNullable<LanguageModelMiddleware['wrapGenerate']>;
export type Generated = Awaited<ReturnType<WrapGenerate>>;
export type StreamPart =
  Awaited<ReturnType<WrapStream>>['stream'] extends ReadableStream<infer Part> ? Part : never;

/** A tool's input comes whole in its `tool-call`. */
const LEFT_OUT = ['raw', 'ping', 'tool-input-start', 'tool-input-delta', 'tool-input-end'];

/** Adds a part to a record, joining the deltas of one text. */
export function addPart(parts: StreamPart[], part: StreamPart): void {
  if (LEFT_OUT.includes(part.type)) return;
  const last = parts.at(-1);
  const isDelta = part.type === 'text-delta' || part.type === 'reasoning-delta';
  if (isDelta && last?.type === part.type && last.id === part.id && !part.providerMetadata)
    last.delta += part.delta;
  else parts.push(storable(part));
}

/** JSON would turn a `Buffer` into a list of numbers. */
export function storable<Part extends object>(part: Part): Part {
  const { data } = part as { data?: unknown };
  if (data instanceof Uint8Array) return { ...part, data: Buffer.from(data).toString('base64') };
  return typeof data === 'object' && data !== null && 'data' in data
    ? { ...part, data: storable(data) }
    : { ...part };
}

/** Undoes what JSON did to a part or to a response's metadata. */
export function revived<Part extends object>(part: Part): Part {
  const { timestamp, data } = part as { timestamp?: unknown; data?: { type?: string; url?: string } };
  if (typeof timestamp === 'string') return { ...part, timestamp: new Date(timestamp) };
  return data?.type === 'url' ? { ...part, data: { ...data, url: new URL(data.url as string) } } : part;
}

export function endFacts({ usage, finishReason }: Pick<Generated, 'usage' | 'finishReason'>): CallFacts {
  return {
    inputTokens: usage?.inputTokens?.total,
    outputTokens: usage?.outputTokens?.total,
    finishReason: finishReason?.unified,
  };
}

export function noteFacts(facts: CallFacts, part: StreamPart): void {
  if (part.type === 'finish') Object.assign(facts, endFacts(part));
  if (part.type === 'reasoning-delta') facts.reasoning = (facts.reasoning ?? '') + part.delta;
  if (part.type === 'response-metadata')
    Object.assign(facts, { responseId: part.id, responseModel: part.modelId });
}

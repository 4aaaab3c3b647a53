/** ADK asks for a tool's confirmation with a function call in a data part, and takes only a function response back. */
import { parseJson } from '../../support/json.ts';
import { invalidField } from '../errors.ts';
import { questionNotOpen } from '../questions.ts';
import type { Message, Metadata, Part } from '../types.ts';
import { record, text } from './fields.ts';

const CONFIRMATION = 'adk_request_confirmation';

export const CONFIRMATION_SCHEMA = {
  type: 'object',
  properties: { confirmed: { type: 'boolean', title: 'Allow' } },
  required: ['confirmed'],
};

function confirmationIn({ data, metadata }: Part): Metadata | undefined {
  const call = record(data);
  return metadata?.adk_type === 'function_call' && call?.name === CONFIRMATION ? call : undefined;
}

export const confirmationsIn = (question: Message | undefined) =>
  question?.parts.map(confirmationIn).filter((call) => call !== undefined) ?? [];

/** What the part asks, in words, if it asks for a confirmation. */
export function describeConfirmation(part: Part): string | undefined {
  const call = confirmationIn(part);
  if (!call) return undefined;
  const { name, args = {} } = record(record(call.args)?.originalFunctionCall) ?? {};
  const hint = text(record(record(call.args)?.toolConfirmation)?.hint);
  // The default hint is an instruction for programmers.
  const reason = hint && !hint.includes('FunctionResponse') ? ` ${hint}` : '';
  return `Allow the tool ${text(name) ?? 'call'} with ${JSON.stringify(args)}?${reason}`;
}

function responseIn({ text: said = '', data = parseJson(said) }: Part): Metadata | undefined {
  const response = record(record(data)?.response) ?? record(data);
  if (typeof response?.confirmed === 'boolean') return response;
  if (/^\s*(y|yes|true)[.!]?\s*$/i.test(said)) return { confirmed: true };
  return /^\s*(n|no|false)[.!]?\s*$/i.test(said) ? { confirmed: false } : undefined;
}

/** Turns yes, no or `{ confirmed }` into a response to each confirmation that the question asks for. Other answers stay as they are. */
export function answerFor(question: Message | undefined, parts: Part[], inReplyTo?: string | false): Part[] {
  const calls = inReplyTo === false ? [] : confirmationsIn(question);
  if (calls.length === 0 || parts.some(({ metadata }) => metadata?.adk_type === 'function_response'))
    return parts;
  // ADK does not read `inReplyTo`, and a late yes must not allow the next call.
  if (inReplyTo && inReplyTo !== question?.messageId) throw questionNotOpen(inReplyTo);
  const responses = parts.map(responseIn).filter((response) => response !== undefined);
  if (new Set(responses.map(({ confirmed }) => confirmed)).size !== 1)
    throw invalidField(
      'message.parts',
      'the agent asks for a confirmation: answer yes or no, or {"confirmed": true}',
    );
  // A response that names its call is for that call alone.
  const named: unknown[] = parts.flatMap(({ data }) => record(data)?.id ?? []);
  const meant = calls.filter(({ id }) => named.length === 0 || named.includes(id));
  if (meant.length === 0)
    throw invalidField('message.parts', 'names a call that the agent is not asking about');
  return meant.map(({ id, name }) => ({
    data: { id, name, response: responses.at(-1) },
    metadata: { adk_type: 'function_response' },
  }));
}

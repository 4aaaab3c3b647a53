import {
  type ClientCapabilities,
  type ElicitRequestFormParams,
  inputResponse,
  ProtocolError,
  ProtocolErrorCode,
} from '@modelcontextprotocol/server';
import { textOf } from '../protocol/parts.ts';
import { withInReplyTo } from '../protocol/questions.ts';
import type { Message, Task } from '../protocol/types.ts';
import type { BridgedAgent } from './agent.ts';
import { oneLine } from './describe.ts';
import { fingerprint } from './tool-names.ts';

const MAX_QUESTION_LENGTH = 10_000;

export interface Question {
  /** Differs between the questions of a task. */
  key: string;
  /** The question's `messageId`. */
  id?: string;
  request: { method: 'elicitation/create'; params: ElicitRequestFormParams };
}

/** An `elicitation` capability that names no mode means forms. */
export function showsForms({ elicitation }: ClientCapabilities = {}): boolean {
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

/** The form for a task's question. MCP forbids asking for secrets in one, so a request for authorization has none. */
export function questionOf(agent: BridgedAgent, { status }: Task): Question | undefined {
  const { state, message, timestamp } = status;
  if (state !== 'TASK_STATE_INPUT_REQUIRED' || !message || !textOf(message)) return undefined;
  const lines = message.parts.flatMap((part) => part.text ?? part.url ?? JSON.stringify(part.data) ?? []);
  const text = lines.join('\n');
  if (text.length > MAX_QUESTION_LENGTH) return undefined;
  return {
    key: `question-${fingerprint(JSON.stringify([message.messageId, timestamp, text]), 16)}`,
    id: message.messageId || undefined,
    request: {
      method: 'elicitation/create',
      params: {
        mode: 'form',
        message: `${oneLine(agent.name, 80)} asks: ${text}`,
        requestedSchema: {
          type: 'object',
          properties: { answer: { type: 'string', title: 'Answer' } },
          required: ['answer'],
        },
      },
    },
  };
}

/** Gives nothing if there is no response to this question, and no `text` if the user did not want to answer. */
export function responseTo(
  key: string,
  responses: Record<string, unknown> | undefined,
): { text?: string } | undefined {
  const response = inputResponse(responses, key);
  if (response.kind !== 'elicit') return undefined;
  if (response.action !== 'accept') return {};
  const text = response.content?.answer;
  if (typeof text === 'string') return { text };
  throw new ProtocolError(ProtocolErrorCode.InvalidParams, 'An accepted form needs the text "answer"');
}

/** The message id is derived from the question, so that an agent can deduplicate a repeated response. */
export function answerMessage(taskId: string, { key, id }: Omit<Question, 'request'>, text: string): Message {
  const messageId = fingerprint(`${taskId} ${key}`, 32);
  return withInReplyTo({ messageId, taskId, role: 'ROLE_USER', parts: [{ text }] }, id);
}

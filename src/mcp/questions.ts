import {
  type ClientCapabilities,
  type ElicitRequestFormParams,
  inputResponse,
  ProtocolError,
  ProtocolErrorCode,
} from '@modelcontextprotocol/server';
import { stableUrlOf } from '../protocol/files.ts';
import { describeConfirmation } from '../protocol/lenient/confirmations.ts';
import { isReasoning } from '../protocol/lenient/reasoning.ts';
import { questionText } from '../protocol/parts.ts';
import { withInReplyTo } from '../protocol/questions.ts';
import { answerSchemaOf } from '../protocol/schemas-extension.ts';
import type { Message, Part, Task } from '../protocol/types.ts';
import type { BridgedAgent } from './agent.ts';
import { oneLine } from './describe.ts';
import { asFormSchema, isObjectSchema } from './schemas.ts';
import { fingerprint } from './tool-names.ts';

const MAX_QUESTION_LENGTH = 10_000;

const TEXT_FORM = { type: 'string', title: 'Answer' };

export interface Question {
  /** Differs between the questions of a task. */
  key: string;
  /** The question's `messageId`. */
  id?: string;
  /** Set if the answer is data: the form's fields as an object, or the value of its one field. */
  shape?: 'object' | 'value';
  request: { method: 'elicitation/create'; params: ElicitRequestFormParams };
}

/** An `elicitation` capability that names no mode means forms. */
export function showsForms({ elicitation }: ClientCapabilities = {}): boolean {
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

/** The form for a task's question. MCP forbids asking for secrets in one, so a request for authorization has none. */
export function questionOf(agent: BridgedAgent, { status }: Task): Question | undefined {
  const { state, message, timestamp } = status;
  if (state !== 'TASK_STATE_INPUT_REQUIRED' || !message || !questionText(message)) return undefined;
  const lines = message.parts
    .filter((part) => !isReasoning(part))
    .flatMap(
      (part) => part.text ?? part.url ?? describeConfirmation(part) ?? JSON.stringify(part.data) ?? [],
    );
  const text = lines.join('\n');
  const schema = answerSchemaOf(message);
  const requestedSchema = asFormSchema(schema ?? TEXT_FORM);
  if (text.length > MAX_QUESTION_LENGTH || !requestedSchema) return undefined;
  return {
    key: `question-${fingerprint(JSON.stringify([message.messageId, timestamp, lines.map(stableUrlOf).join('\n')]), 16)}`,
    id: message.messageId || undefined,
    shape: schema && (isObjectSchema(schema) ? 'object' : 'value'),
    request: {
      method: 'elicitation/create',
      params: {
        mode: 'form',
        message: `${oneLine(agent.name, 80)} asks: ${text}`,
        requestedSchema,
      },
    },
  };
}

/** What is needed to take a question's response. */
export type Asked = Omit<Question, 'request'>;

/** Gives nothing if there is no response to this question, and no `part` if the user did not want to answer. */
export function responseTo(
  { key, shape }: Asked,
  responses: Record<string, unknown> | undefined,
): { part?: Part } | undefined {
  const response = inputResponse(responses, key);
  if (response.kind !== 'elicit') return undefined;
  if (response.action !== 'accept') return {};
  if (shape === 'object') return { part: { data: response.content ?? {} } };
  const answer = response.content?.answer;
  if (shape && answer !== undefined) return { part: { data: answer } };
  if (typeof answer === 'string') return { part: { text: answer } };
  throw new ProtocolError(ProtocolErrorCode.InvalidParams, 'An accepted form needs the text "answer"');
}

/** The message id is derived from the question, so that an agent can deduplicate a repeated response. */
export function answerMessage(taskId: string, { key, id }: Asked, part: Part): Message {
  const messageId = fingerprint(`${taskId} ${key}`, 32);
  return withInReplyTo({ messageId, taskId, role: 'ROLE_USER', parts: [part] }, id);
}

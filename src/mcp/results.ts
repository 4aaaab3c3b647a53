import type { CallToolResult } from '@modelcontextprotocol/server';
import { A2AError, hasReason, messageOf } from '../protocol/errors.ts';
import { dataOf, outputOf } from '../protocol/parts.ts';
import { isQuestionNotOpen, questionIdOf } from '../protocol/questions.ts';
import { answerSchemaOf } from '../protocol/schemas-extension.ts';
import { describeState, isSettled } from '../protocol/task-state.ts';
import type { Message, Task, TaskState } from '../protocol/types.ts';
import { isRecord } from '../support/json.ts';
import { contentOf, isCut, MAX_CONTENT_BYTES, type Output, textBlock } from './content.ts';
import { oneLine } from './describe.ts';
import { cleanSchema } from './schemas.ts';

interface Facts {
  state: string;
  handle?: string;
  contextId?: string;
  questionId?: string;
  /** The JSON Schema that the answer must fit. */
  schema?: object;
}

/** How a typed skill's result goes in the structured content: as it is, or in the field `result`. */
export type OutputShape = 'object' | 'value';

const MAX_NAMES = 100;

const NEXT_STEPS: Partial<Record<TaskState, string>> = {
  TASK_STATE_INPUT_REQUIRED:
    'The agent waits for an answer. Give it with answer_task, or end the task with cancel_task.',
  TASK_STATE_AUTH_REQUIRED:
    'The agent waits for authorization. Show the user its request. Then go on with get_task, or with answer_task if it wants a reply.',
};
const STILL_WORKING =
  'The agent is still working. Wait for it with get_task, and do not send the message again.';

/** Some hosts show a model only the content and others only the structured content, so each has all it needs. */
function resultOf(outputs: Output[], known: Facts, next?: string): CallToolResult {
  const names = outputs.flatMap((output) => ('artifactId' in output ? oneLine(output.name ?? '', 100) : []));
  const facts = { ...known, ...(names.some(Boolean) && { artifacts: names.slice(0, MAX_NAMES) }) };
  const { blocks, texts, data, files } = contentOf(outputs);
  const links = blocks.flatMap((block) => (block.type === 'resource_link' ? block.uri : []));
  return {
    content: [...blocks, textBlock([next, JSON.stringify(facts)].filter(Boolean).join('\n'))],
    structuredContent: {
      ...facts,
      ...(texts.length > 0 && { text: texts.join('\n') }),
      ...(data.length > 0 && { data }),
      ...(links.length > 0 && { links }),
      ...(files.length > 0 && { files }),
      ...(next && { next }),
    },
  };
}

export function replyResult(message: Message): CallToolResult {
  return resultOf([message], { state: 'completed', contextId: message.contextId });
}

/** `remark` goes before the advice on what to do next. */
export function taskResult(task: Task, handle: string, remark?: string): CallToolResult {
  const { state } = task.status;
  const questionId = questionIdOf(task.status);
  const schema = cleanSchema(answerSchemaOf(task.status.message));
  const facts = {
    state: describeState(state).replace(' ', '_'),
    handle,
    contextId: task.contextId,
    ...(questionId !== undefined && { questionId }),
    ...(schema && { schema }),
  };
  const next = [remark, isSettled(state) ? NEXT_STEPS[state] : STILL_WORKING].filter(Boolean).join(' ');
  const isError = state === 'TASK_STATE_FAILED' || state === 'TASK_STATE_REJECTED';
  return { ...resultOf(outputOf(task), facts, next), ...(isError && { isError }) };
}

/** MCP lets a tool with an output schema give nothing but a value that fits it, or an error. */
export function inShape(
  result: CallToolResult,
  shape: OutputShape | undefined,
  outcome: Task | Message,
): CallToolResult {
  if (!shape) return result;
  const isDone = !('status' in outcome) || outcome.status.state === 'TASK_STATE_COMPLETED';
  const isWhole = !('status' in outcome && outcome.artifacts?.some(isCut));
  const data = isDone && isWhole ? dataOf(outcome) : undefined;
  const structuredContent = shape === 'value' ? { result: data } : data;
  const fits =
    data !== undefined && isRecord(structuredContent) && JSON.stringify(data).length <= MAX_CONTENT_BYTES;
  return fits ? { content: result.content, structuredContent } : { content: result.content, isError: true };
}

export function explain(error: unknown): string {
  const message = oneLine(messageOf(error), 1000);
  return error instanceof A2AError ? `${message} (${error.reason})` : message;
}

export function errorResult(error: unknown, handle?: string): CallToolResult {
  const lines = [explain(error)];
  if (lines[0]?.includes('metadata.skillId')) lines.push('Here that field is the argument "skill".');
  if (isQuestionNotOpen(error)) lines.push('Read it with get_task.');
  if (hasReason(error, 'UNAUTHENTICATED'))
    lines.push('The user must set credentials where this MCP server is configured. Put none in a message.');
  if (handle) lines.push(JSON.stringify({ handle }));
  return { content: [textBlock(lines.join('\n'))], isError: true };
}

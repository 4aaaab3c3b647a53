/** Another A2A agent as tools, in no framework's own shape. */
import * as z from 'zod';
import type { AgentClient } from '../../client/index.ts';
import { type AgentCard, type Part, type TaskHandle, textOf } from '../../index.ts';
import { ambient } from './context.ts';
import { checkOptions, optionalFunction } from './options.ts';

type JsonSchema = Record<string, unknown>;
type DelegateOptions = NonNullable<Parameters<TaskHandle['delegate']>[3]>;

export interface AgentToolOptions extends Pick<DelegateOptions, 'timeout' | 'onQuestion' | 'onBehalf'> {
  /** The tool's name, and how the names of typed skills begin. By default it is made from the card's. */
  name?: string;
}

/** A misspelt `onBehalf` would otherwise call with the wrong credentials. */
const optionsSchema = z.strictObject({
  name: z.string().min(1).optional(),
  timeout: z.union([z.number(), z.string()]).optional(),
  onQuestion: optionalFunction,
  onBehalf: z.strictObject({ audience: z.string() }).optional(),
});

export interface RemoteTool {
  name: string;
  description: string;
  parameters: JsonSchema;
  /** Gives the result as text for the model. */
  call(input: unknown, signal?: AbortSignal): Promise<string>;
}

const SCHEMAS = 'urn:tasuki:extension:schemas:v1';

const objectOf = (field: string, schema: JsonSchema) => ({
  type: 'object',
  properties: { [field]: schema },
  required: [field],
  additionalProperties: false,
});

const MESSAGE = objectOf('message', {
  type: 'string',
  description: 'The whole request. The agent sees nothing else of your conversation.',
});

const toolName = (text: string) =>
  text
    .toLowerCase()
    .replace(/[^a-z\d]+/g, '_')
    .replace(/^_|_$/g, '');

function inputSchemaOf({ capabilities }: AgentCard, skill: string): JsonSchema | undefined {
  const skills = capabilities.extensions?.find(({ uri }) => uri === SCHEMAS)?.params?.skills;
  const schema = (skills as Record<string, { input?: unknown }> | undefined)?.[skill]?.input;
  return typeof schema === 'object' && schema !== null ? (schema as JsonSchema) : undefined;
}

/** A schema that is put inside another keeps its references to itself. */
function nested({ $schema, ...schema }: JsonSchema): JsonSchema {
  const moved = JSON.stringify(schema).replaceAll('"$ref":"#', '"$ref":"#/properties/input');
  return objectOf('input', JSON.parse(moved));
}

function textFor(outputs: { parts: Part[]; artifactId?: string }[]): string {
  const lines = outputs.flatMap((output) => [
    textOf(output),
    ...output.parts.map(({ data, url, filename }) => JSON.stringify(data) ?? url ?? filename),
  ]);
  return lines.filter(Boolean).join('\n');
}

type Reply = Pick<Awaited<ReturnType<TaskHandle['delegate']>>, 'task' | 'message'>;

function resultOf({ task, message }: Reply): string {
  // In A2A 1.1 a task also holds the artifacts that its caller wrote.
  const artifacts = task?.artifacts?.filter(({ role }) => role !== 'ROLE_USER') ?? [];
  const outputs = [...artifacts, task?.status.message, message];
  const said = textFor(outputs.filter((output) => output !== undefined));
  // Some agents leave their answer only in the history.
  return said || textFor(task?.history?.slice(-1).filter(({ role }) => role === 'ROLE_AGENT') ?? []);
}

/** Outside a task there is no caller to pass a question to, so one that `onQuestion` leaves open ends the call. */
async function sendDirectly(
  client: AgentClient,
  message: { parts: Part[] },
  { onQuestion }: AgentToolOptions,
  signal: AbortSignal | undefined,
): Promise<Reply> {
  let reply = await client.send(message, { signal });
  for (let { task } = reply; task && task.status.state !== 'TASK_STATE_COMPLETED'; { task } = reply) {
    const { state, message: said } = task.status;
    const text = textOf(said);
    if (!String(state).endsWith('_REQUIRED'))
      throw new Error(`The task at ${client.card.name} ended as ${state}: ${text}`);
    const schema = (said?.metadata?.[SCHEMAS] as { schema?: JsonSchema } | undefined)?.schema;
    const answer = await onQuestion?.({ text, schema, message: said, task });
    if (!answer) {
      await client.cancelTask(task.id).catch(() => {});
      throw new Error(`${client.card.name} did not finish, because it needs to know: ${text}`);
    }
    reply = await client.send(answer, { taskId: task.id, signal });
  }
  return reply;
}

/** One tool for each typed skill, and one that takes a message for all the others. */
export function remoteTools(client: AgentClient, options: AgentToolOptions = {}): RemoteTool[] {
  if (typeof client?.send !== 'function')
    throw new TypeError('agentTools takes a client, from `await connect(url)`, as its first argument');
  checkOptions(optionsSchema, options, 'agentTools');
  const { card } = client;
  const { name = toolName(card.name).slice(0, 30) || 'agent', timeout, onQuestion, onBehalf } = options;

  async function send(parts: Part[], skillId: string | undefined, signal?: AbortSignal): Promise<string> {
    const task = ambient.getStore()?.task;
    const message = { parts, ...(skillId !== undefined && { metadata: { skillId } }) };
    if (!task && onBehalf) throw new Error('onBehalf works only inside a task, which has a caller');
    if (!task) return resultOf(await sendDirectly(client, message, options, signal));
    const contextId = task.conversationKey;
    return resultOf(
      await task.delegate('agent', client, { ...message, contextId }, { timeout, onQuestion, onBehalf }),
    );
  }

  const tools: RemoteTool[] = [];
  const untyped: string[] = [];
  for (const [index, skill] of card.skills.entries()) {
    const schema = inputSchemaOf(card, skill.id);
    if (!schema) {
      untyped.push(`- ${skill.name}: ${skill.description}`);
      continue;
    }
    const isObject = schema.type === 'object';
    const wanted = `${name}_${toolName(skill.id)}`.slice(0, 60);
    tools.push({
      name: tools.some((tool) => tool.name === wanted) ? `${wanted}_${index}` : wanted,
      description: `${skill.name}, by ${card.name}: ${skill.description}`,
      parameters: isObject ? schema : nested(schema),
      call: (input, signal) =>
        send([{ data: isObject ? input : (input as { input: unknown }).input }], skill.id, signal),
    });
  }
  if (untyped.length > 0 || tools.length === 0)
    tools.push({
      name,
      description: [`Asks ${card.name}. ${card.description}`, ...untyped].join('\n'),
      parameters: MESSAGE,
      async call(input, signal) {
        const { message } = input as { message: unknown };
        if (typeof message !== 'string') throw new TypeError('The input needs a message, as a string');
        return send([{ text: message }], undefined, signal);
      },
    });
  return tools;
}

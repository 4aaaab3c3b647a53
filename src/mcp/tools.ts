import { randomUUID } from 'node:crypto';
import type { Tool as ToolDefinition } from '@modelcontextprotocol/server';
import * as z from 'zod';
import { invalidField } from '../protocol/errors.ts';
import { withInReplyTo } from '../protocol/questions.ts';
import type { Message } from '../protocol/types.ts';
import { parseParams } from '../protocol/violations.ts';
import type { Directory, Listing } from './agent.ts';
import { textBlock } from './content.ts';
import { describeAgent, oneLine } from './describe.ts';
import { handleOf, parseHandle } from './handle.ts';
import { portableSchema } from './portable-schema.ts';
import { taskResult } from './results.ts';
import type { Tool } from './tool.ts';
import type { ToolCall, ToolResult } from './tool-call.ts';
import { typedToolsOf } from './typed-tools.ts';

type About = Pick<ToolDefinition, 'title' | 'description' | 'annotations'>;

const message = z
  .string()
  .min(1)
  .describe('What to tell the agent. It sees nothing else of this conversation.');
const data = z
  .record(z.string(), z.unknown())
  .optional()
  .describe('JSON to send along, if the agent wants any.');
const files = z
  .array(z.string())
  .optional()
  .describe('The URLs of files to send along, such as links from a result.');
const handle = z.string().describe('The handle of the task, from an earlier result.');
const url = z.string().describe("The agent's address, or its card's.");

const opening = z.strictObject({
  message,
  data,
  files,
  skill: z.string().optional().describe("The id of one of the agent's skills."),
  contextId: z.string().optional().describe('From an earlier result, to go on with that conversation.'),
});
const openingByUrl = opening.extend({ url });
const answering = z.strictObject({
  handle,
  questionId: z
    .string()
    .optional()
    .describe('From the result that had the question. Always give it if there was one.'),
  message: message.optional(),
  data: data.describe('JSON to send along. If the question has a schema, give the answer here.'),
  files,
});
const getting = z.strictObject({
  handle,
  wait: z.boolean().optional().describe('false gives the state at once.'),
});
const canceling = z.strictObject({ handle });
const discovering = z.strictObject({ url });

function tool<Input>(
  name: string,
  input: z.ZodType<Input>,
  about: About | (() => Promise<About | undefined>),
  run: (input: Input, call: ToolCall) => Promise<ToolResult>,
): Tool {
  return {
    name,
    async define() {
      const said = typeof about === 'function' ? await about() : about;
      const schema = portableSchema(z.toJSONSchema(input));
      return said && { name, ...said, inputSchema: schema as ToolDefinition['inputSchema'] };
    },
    async run(given, call) {
      // A model that must fill in every argument gives null for those that it does not want.
      const wanted = Object.entries(given).filter(([, value]) => value !== null);
      return run(parseParams(input, Object.fromEntries(wanted)), call);
    },
  };
}

/** Models often fill an optional argument with an empty value. */
function messageFrom({
  message,
  data = {},
  files = [],
  skill,
  contextId,
}: Partial<z.output<typeof opening>>): Message {
  const parts = [
    ...(message ? [{ text: message }] : []),
    ...(Object.keys(data).length > 0 ? [{ data }] : []),
    ...files.filter(Boolean).map((url) => ({ url })),
  ];
  if (parts.length === 0) throw invalidField('message', 'is required, unless there is data');
  return {
    messageId: randomUUID(),
    role: 'ROLE_USER',
    parts,
    ...(contextId && { contextId }),
    ...(skill && { metadata: { skillId: skill } }),
  };
}

function agentTool({ tool: name, formerTool, agent, summarize }: Listing): Tool {
  const about = async () => {
    const card = await summarize();
    return card && { title: oneLine(card.name, 80), description: describeAgent(card) };
  };
  return {
    ...tool(name, opening, about, (input, call) => call.send(agent, messageFrom(input))),
    formerName: formerTool,
  };
}

function taskTools(directory: Directory): Tool[] {
  return [
    tool(
      'answer_task',
      answering,
      { title: 'Answer an agent', description: "Answers an agent's question, so that its task goes on." },
      (input, call) => {
        const { agent, id } = parseHandle(directory, input.handle);
        return call.send(
          agent,
          withInReplyTo({ ...messageFrom(input), taskId: id }, input.questionId || undefined),
        );
      },
    ),
    tool(
      'get_task',
      getting,
      {
        title: "Get an agent's task",
        description:
          "Gives the result of an agent's task. If the agent is still working, waits a while first.",
        annotations: { readOnlyHint: true },
      },
      ({ handle, wait = true }, call) => call.get(parseHandle(directory, handle), wait),
    ),
    tool(
      'cancel_task',
      canceling,
      { title: "Cancel an agent's task", description: "Cancels an agent's task that is not finished." },
      async ({ handle }) => {
        const ref = parseHandle(directory, handle);
        return taskResult(await ref.agent.cancel(ref.id), handleOf(ref));
      },
    ),
  ];
}

/** A discovered agent gets no tool of its own, since many hosts read the list only once. */
function discoveryTools(discovery: NonNullable<Directory['discovery']>): Tool[] {
  return [
    tool(
      'discover_agent',
      discovering,
      {
        title: 'Discover an agent',
        description: `Tells what the A2A agent at a URL can do. It must be on ${discovery.hosts.join(' or ')}.`,
        annotations: { readOnlyHint: true },
      },
      async ({ url }) => {
        const card = await discovery.at(url).card();
        return { content: [textBlock(`With this url, message_agent does this:\n${describeAgent(card)}`)] };
      },
    ),
    tool(
      'message_agent',
      openingByUrl,
      { title: 'Message an agent', description: 'Hands work to an agent that discover_agent has found.' },
      (input, call) => call.send(discovery.at(input.url), messageFrom(input)),
    ),
  ];
}

async function plainTools(directory: Directory): Promise<Tool[]> {
  return [
    ...(await directory.list()).map(agentTool),
    ...taskTools(directory),
    ...(directory.discovery ? discoveryTools(directory.discovery) : []),
  ];
}

export async function toolsOf(directory: Directory): Promise<Tool[]> {
  const typed = await Promise.all((await directory.list()).map(typedToolsOf));
  return [...(await plainTools(directory)), ...typed.flat()];
}

/** Reads the cards only if it has to. */
export async function findTool(directory: Directory, name: string): Promise<Tool | undefined> {
  const isIt = (tool: Tool) => tool.name === name || tool.formerName === name;
  return (await plainTools(directory)).find(isIt) ?? (await toolsOf(directory)).find(isIt);
}

/** A skill that has schemas, as a tool of its own. */

import { randomUUID } from 'node:crypto';
import type { Tool as ToolDefinition } from '@modelcontextprotocol/server';
import type { AgentSkill } from '../protocol/card-types.ts';
import { type JsonSchema, skillSchemasOf } from '../protocol/schemas-extension.ts';
import type { Message } from '../protocol/types.ts';
import type { CardSummary, Listing } from './agent.ts';
import { describeSkill, oneLine } from './describe.ts';
import { portableSchema } from './portable-schema.ts';
import type { OutputShape } from './results.ts';
import { asObjectSchema, cleanSchema, isObjectSchema } from './schemas.ts';
import type { Tool } from './tool.ts';
import { skillToolName } from './tool-names.ts';

const MAX_TOOLS = 50;

interface TypedSkill {
  skill: AgentSkill;
  input: JsonSchema;
  output: JsonSchema | undefined;
}

function typedTool({ agent, tool }: Listing, card: CardSummary, { skill, input, output }: TypedSkill): Tool {
  const name = skillToolName(tool, skill.id);
  const shape: OutputShape | undefined = output && (isObjectSchema(output) ? 'object' : 'value');
  return {
    name,
    shape,
    define: async () => ({
      name,
      title: oneLine(skill.name, 80),
      description: describeSkill(card, skill, tool),
      inputSchema: portableSchema(asObjectSchema(input, 'input')) as ToolDefinition['inputSchema'],
      ...(output && { outputSchema: portableSchema(asObjectSchema(output, 'result')) }),
    }),
    async run(given, call) {
      const message: Message = {
        messageId: randomUUID(),
        role: 'ROLE_USER',
        parts: [{ data: isObjectSchema(input) ? given : (given.input ?? null) }],
        metadata: { skillId: skill.id },
      };
      return call.send(agent, message);
    },
  };
}

/** The agent checks the arguments, since its own schema may say more than JSON Schema can. */
export async function typedToolsOf(listing: Listing): Promise<Tool[]> {
  const card = await listing.summarize();
  if (!card) return [];
  const typed = card.skills.flatMap((skill): TypedSkill | [] => {
    const { input, output } = skillSchemasOf(card, skill.id);
    const cleaned = cleanSchema(input);
    return cleaned ? { skill, input: cleaned, output: cleanSchema(output) } : [];
  });
  return typed.slice(0, MAX_TOOLS).map((one) => typedTool(listing, card, one));
}

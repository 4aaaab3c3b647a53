import * as z from 'zod';
import type { AgentExtension } from '../protocol/card-types.ts';
import { describeViolations, quote } from '../protocol/errors.ts';
import { violationsOf } from '../protocol/violations.ts';
import type { Executor } from './executor-types.ts';
import { functionSchema } from './outputs.ts';
import type { AgentDefinition, Reply, Run } from './types.ts';

const text = z.string().regex(/\S/, { error: 'must not be empty' });
const url = z.url({ error: 'expected a URL' });
const modes = z
  .array(
    z.string().regex(/^[^\s/]+\/[^\s/]+/, { error: 'expected a media type, such as text/plain or image/*' }),
  )
  .min(1, { error: 'must not be empty' });
const defaultModes = modes.default(() => ['text/plain', 'application/json']);

export const scopes = z.array(
  z.string().regex(/^[!#-[\]-~]+$/, { error: 'expected an OAuth scope, with no spaces' }),
);

const extension = z.strictObject({
  uri: z.string().regex(/^[!-+\--~]+$/, { error: 'expected a URI with no spaces or commas' }),
  description: z.string().optional(),
  required: z.boolean().optional(),
  params: z.record(z.string(), z.json()).optional(),
});

const skills = z
  .array(
    z
      .strictObject({
        id: text,
        name: text,
        description: text,
        tags: z.array(text).optional(),
        examples: z.array(text).optional(),
        inputModes: modes.optional(),
        outputModes: modes.optional(),
        scopes: scopes.optional(),
        run: functionSchema<Run>().optional(),
      })
      .transform((skill) => ({ ...skill, tags: skill.tags?.length ? skill.tags : [skill.id] })),
  )
  .default(() => []);

const definitionSchema = z
  .strictObject({
    id: text.optional(),
    name: text,
    description: text,
    version: text,
    provider: z.strictObject({ organization: text, url }).optional(),
    documentationUrl: url.optional(),
    iconUrl: url.optional(),
    skills,
    extendedSkills: skills,
    inputModes: defaultModes,
    outputModes: defaultModes,
    scopes: scopes.default(() => []),
    extensions: z.array(extension).default(() => []),
    onDivergence: z.enum(['hold', 'warn']).optional(),
    resumable: z.boolean().default(false),
    reply: functionSchema<Reply>().optional(),
    run: functionSchema<Run>().optional(),
    executor: functionSchema<Executor>().optional(),
  })
  .superRefine((agent, context) => {
    const complain = (message: string, ...path: PropertyKey[]) =>
      context.addIssue({ code: 'custom', message, path });
    const hasFallback = Boolean(agent.run ?? agent.reply ?? agent.executor);
    if (agent.executor && [agent, ...agent.skills, ...agent.extendedSkills].some(({ run }) => run))
      complain('cannot be used beside an executor', 'run');
    if (agent.executor && agent.reply) complain('cannot be used beside an executor', 'reply');
    const ids = new Set<string>();
    for (const list of ['skills', 'extendedSkills'] as const) {
      for (const [index, { id, run, scopes }] of agent[list].entries()) {
        if (ids.has(id)) complain(`another skill has the id ${quote(id)}`, list, index, 'id');
        if (!run && !hasFallback)
          complain('is required, as the agent has no run or reply', list, index, 'run');
        if (!run && scopes?.length)
          complain(
            "need the skill to have its own run, since any message can reach the agent's",
            list,
            index,
            'scopes',
          );
        ids.add(id);
      }
    }
    if (ids.size === 0 && !hasFallback) complain('is required, unless there is a reply', 'run');
  });

/** A checked definition, with its defaults filled in. */
export type Agent = z.output<typeof definitionSchema> & { id: string };
/** What a card says of an agent. */
export type Profile = Omit<
  Agent,
  'id' | 'scopes' | 'resumable' | 'onDivergence' | 'reply' | 'run' | 'executor' | 'extensions'
> & {
  extensions: AgentExtension[];
};
export type Skill = Agent['skills'][number];

export function resolveAgent(definition: unknown): Agent {
  const result = definitionSchema.safeParse(definition);
  if (!result.success) {
    throw new TypeError(`Invalid agent definition: ${describeViolations(violationsOf(result.error))}`);
  }
  const { id, name, description, skills } = result.data;
  // A card must list a skill, and an agent that names none is its own.
  const listed = skills.length > 0 ? skills : [{ id: 'default', name, description, tags: ['default'] }];
  return { ...result.data, id: id ?? name, skills: listed };
}

/** Checks a definition and returns it. Throws a TypeError that names each bad field. */
export function defineAgent(definition: AgentDefinition): AgentDefinition {
  resolveAgent(definition);
  return definition;
}

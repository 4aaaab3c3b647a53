import * as z from 'zod';
import type { AgentExtension } from '../protocol/card-types.ts';
import { describeViolations, quote } from '../protocol/errors.ts';
import type { SkillSchemas } from '../protocol/schemas-extension.ts';
import { violationsOf } from '../protocol/violations.ts';
import type { Executor } from './executor-types.ts';
import { functionSchema } from './outputs.ts';
import type { DefineAgent, TypedSkill } from './schemas/inference.ts';
import { jsonSchemaOf, type Schema, standardSchema } from './schemas/schema.ts';
import type { AgentDefinition, Reply, Run, SkillDefinition } from './types.ts';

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
        input: standardSchema.optional(),
        output: standardSchema.optional(),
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
    retiredPatches: z.array(z.string().min(1)).optional(),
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
      for (const [index, { id, run, scopes, input, output }] of agent[list].entries()) {
        if (agent.executor && (input || output))
          complain('cannot be used beside an executor', list, index, input ? 'input' : 'output');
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
export type Agent = Omit<z.output<typeof definitionSchema>, 'skills' | 'extendedSkills'> & {
  id: string;
  skills: Skill[];
  extendedSkills: Skill[];
};
/** What a card says of an agent. */
export type Profile = Omit<
  Agent,
  | 'id'
  | 'scopes'
  | 'resumable'
  | 'onDivergence'
  | 'retiredPatches'
  | 'reply'
  | 'run'
  | 'executor'
  | 'extensions'
> & {
  extensions: AgentExtension[];
};
export type Skill = z.output<typeof skills>[number] & { schemas?: SkillSchemas };

const TYPED_MODES = ['application/json', 'text/plain'];

/** Adds what the card says of a typed skill. */
function withSchemas(skill: Skill, agent: Pick<Agent, 'inputModes' | 'outputModes'>): Skill {
  const { input, output } = skill;
  if (!input && !output) return skill;
  const describe = (schema: Schema | undefined, side: 'input' | 'output') =>
    schema && jsonSchemaOf(schema, side);
  const withModes = (given: string[], needed: string[]) =>
    needed.every((mode) => given.includes(mode)) ? undefined : [...new Set([...given, ...needed])];
  return {
    ...skill,
    inputModes: skill.inputModes ?? (input && withModes(agent.inputModes, TYPED_MODES)),
    outputModes: skill.outputModes ?? (output && withModes(agent.outputModes, ['application/json'])),
    schemas: { input: describe(input, 'input'), output: describe(output, 'output') },
  };
}

export function resolveAgent(definition: unknown): Agent {
  const result = definitionSchema.safeParse(definition);
  if (!result.success) {
    throw new TypeError(`Invalid agent definition: ${describeViolations(violationsOf(result.error))}`);
  }
  const { id, name, description, skills, extendedSkills } = result.data;
  const typed = (list: Skill[]) => list.map((skill) => withSchemas(skill, result.data));
  // A card must list a skill, and an agent that names none is its own.
  const listed = skills.length > 0 ? skills : [{ id: 'default', name, description, tags: ['default'] }];
  return { ...result.data, id: id ?? name, skills: typed(listed), extendedSkills: typed(extendedSkills) };
}

/**
 * Checks an agent's definition and returns it. It throws a TypeError that names each bad field.
 *
 * @example
 * const greeter = defineAgent({
 *   name: 'Greeter',
 *   description: 'Greets people by name.',
 *   version: '1.0.0',
 *   async run(task) {
 *     const { text } = await task.ask('name', 'What is your name?');
 *     return `Hello, ${text}`;
 *   },
 * });
 */
export const defineAgent: DefineAgent = (definition) => {
  resolveAgent(definition);
  return definition as AgentDefinition;
};

/**
 * Gives a skill's `run` the types of its schemas, wherever it is written. `defineAgent` does that for its first eight
 * `skills`.
 *
 * @example
 * const book = defineSkill({
 *   id: 'book',
 *   name: 'Book',
 *   description: 'Books a trip.',
 *   input: z.object({ to: z.string() }),
 *   run: (task) => `Booked to ${task.input.to}`,
 * });
 */
export function defineSkill<Input = unknown, Output = unknown>(
  skill: TypedSkill<Input, Output>,
): SkillDefinition {
  return skill as SkillDefinition;
}

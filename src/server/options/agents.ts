import * as z from 'zod';
import type { AgentDefinition } from '../../runtime/agent-types.ts';
import { scopes } from '../../runtime/define-agent.ts';
import { text } from './values.ts';

/** The definition, or a file whose default export it is. A caller needs `scopes` as well as the agent's own. */
export type AgentEntry = ({ agent: AgentDefinition } | { module: string }) & { scopes?: string[] };

/** A caller needs a tenant's `scopes` to use it. */
export type TenantOptions = string[] | Record<string, { scopes?: string[] }>;

const NAME = /^[a-z\d][\w.-]{0,63}$/i;
const BAD_NAME = 'a name has up to 64 letters, digits, dots, dashes and underscores';

function byName<Entry extends z.ZodType>(entry: Entry) {
  return z.record(z.string().regex(NAME), entry, {
    error: ({ code }) => (code === 'invalid_key' ? BAD_NAME : undefined),
  });
}

const needs = { scopes: scopes.optional() };

export const agentsInFile = byName(z.strictObject({ module: text, ...needs }))
  .optional()
  .describe('Agents to serve under /agents/<id>.');

export const agentsInCode = byName(
  z
    .strictObject({ module: text.optional(), agent: z.custom<AgentDefinition>().optional(), ...needs })
    .refine(({ module, agent }) => Boolean(module) !== Boolean(agent), {
      error: 'needs either agent or module',
    }),
).optional();

export const tenantsSchema = z
  .union([
    z
      .array(z.string().regex(NAME, { error: BAD_NAME }))
      .transform(
        (names): Record<string, { scopes?: string[] }> => Object.fromEntries(names.map((name) => [name, {}])),
      ),
    byName(z.strictObject(needs)),
  ])
  .refine((tenants) => !Object.hasOwn(tenants, 'tasks'), {
    error: 'a tenant cannot be named "tasks", which begins a path of HTTP+JSON',
  })
  .default({})
  .describe('Tenants that requests may name. Each has its own tasks.');

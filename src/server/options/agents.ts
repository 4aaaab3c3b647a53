import * as z from 'zod';
import { scopes } from '../../agent/define-agent.ts';
import type { AgentDefinition } from '../../agent/types.ts';
import { quote } from '../../protocol/errors.ts';
import { isRecord } from '../../support/json.ts';
import { type UpstreamOptions, upstreamSchema } from './upstream.ts';
import { text } from './values.ts';

/** The definition, a file whose default export it is, or a remote agent. A caller needs `scopes` as well as the agent's own. */
export type AgentEntry = ({ agent: AgentDefinition } | { module: string } | UpstreamOptions) & {
  scopes?: string[];
};

/** A caller needs a tenant's `scopes` to use it. */
export type TenantOptions = string[] | Record<string, { scopes?: string[] }>;

const NAME = /^[a-z\d][\w.-]{0,63}$/i;
const BAD_NAME = 'a name has up to 64 letters, digits, dots, dashes and underscores';

function byName<Entry extends z.ZodType>(entry: Entry) {
  return z.record(z.string().regex(NAME), entry, {
    error: ({ code }) => (code === 'invalid_key' ? BAD_NAME : undefined),
  });
}

const scopesField = { scopes: scopes.optional() };

const inModule = z.strictObject({ module: text, ...scopesField });
const defined = z.strictObject({ agent: z.custom<AgentDefinition>(Boolean), ...scopesField });

/** An entry's key says which kind it is, so only that kind's validation errors are reported. */
function oneOf<Kinds extends Record<string, z.ZodType>>(kinds: Kinds) {
  const keys = Object.keys(kinds);
  return z.preprocess(
    (entry, context) => {
      const [key, another] = keys.filter((name) => isRecord(entry) && name in entry);
      if (!key || another)
        context.addIssue({
          code: 'custom',
          message: `needs either ${keys.join(' or ')}${isRecord(entry) ? `, and has ${Object.keys(entry).map(quote).join(', ') || 'no key'}` : ''}`,
        });
      else
        for (const issue of kinds[key]?.safeParse(entry).error?.issues ?? []) context.addIssue({ ...issue });
      return entry;
    },
    z.union(Object.values(kinds) as Kinds[keyof Kinds][]),
  );
}

export const agentsInFile = byName(oneOf({ module: inModule, url: upstreamSchema }))
  .optional()
  .describe('Agents to serve under /agents/<id>.');

export const agentsInCode = byName(
  oneOf({ agent: defined, module: inModule, url: upstreamSchema }),
).optional();

export const tenantsSchema = z
  .union([
    z
      .array(z.string().regex(NAME, { error: BAD_NAME }))
      .transform(
        (names): Record<string, { scopes?: string[] }> => Object.fromEntries(names.map((name) => [name, {}])),
      ),
    byName(z.strictObject(scopesField)),
  ])
  .refine((tenants) => !Object.hasOwn(tenants, 'tasks'), {
    error: 'a tenant cannot be named "tasks", which begins a path of HTTP+JSON',
  })
  .default({})
  .describe('Tenants that requests may name. Each has its own tasks.');

import * as z from 'zod';
import { invalidParams, taskNotFound } from '../../protocol/errors.ts';
import { hasScopes, requireScopes } from '../../protocol/scopes.ts';
import { type Caller, ownerOf } from '../../protocol/service.ts';
import { violationsOf } from '../../protocol/violations.ts';
import { DELIVERY_STATES } from '../../store/webhook-store.ts';
import { controlsOf, MAX_DELIVERIES } from '../controls.ts';
import type { Core } from '../core.ts';
import type { Exchange, HttpReply } from './exchange.ts';
import { readJsonBody } from './json-body.ts';
import { callerOf, jsonReply } from './site.ts';

const text = z.string().min(1);
const filterSchema = z.object({
  tenant: text.optional(),
  taskId: text.optional(),
  state: z.enum(DELIVERY_STATES).optional(),
});
const nameSchema = z.object({ tenant: text.optional(), taskId: text, id: text });

function read<Output>(schema: z.ZodType<Output>, value: unknown): Output {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw invalidParams(...violationsOf(result.error));
}

/** The owner's name, if the caller may use the tenant at any agent that `isMeant` holds for. */
function ownerAt(
  core: Core,
  caller: Caller,
  tenant: string | undefined,
  isMeant = (_agent: string) => true,
): string {
  const needs = [...core.endpoints.values()]
    .filter(({ id }) => isMeant(id))
    .map((endpoint) => endpoint.scopesFor(tenant));
  requireScopes(caller, needs.find((scopes) => hasScopes(caller, scopes)) ?? needs[0]);
  return ownerOf(caller, tenant);
}

/** How the caller's own webhooks stand. */
export async function answerDeliveries(core: Core, http: Exchange): Promise<HttpReply> {
  const caller = await callerOf(core, http);
  const { tenant, ...filter } = read(filterSchema, Object.fromEntries(new URLSearchParams(http.query)));
  return jsonReply({
    deliveries: await core.store.webhooks.deliveries({
      ...filter,
      owner: ownerAt(core, caller, tenant),
      limit: MAX_DELIVERIES,
    }),
  });
}

export async function answerRetry(core: Core, http: Exchange): Promise<HttpReply> {
  const caller = await callerOf(core, http);
  const { tenant, taskId, id } = read(nameSchema, await readJsonBody(http, core.settings.limits));
  const head = await core.store.head(taskId);
  if (head?.owner !== ownerOf(caller, tenant)) throw taskNotFound(taskId);
  ownerAt(core, caller, tenant, (agent) => agent === head.agent);
  await controlsOf(core).retryDelivery({ taskId, id });
  return jsonReply({});
}

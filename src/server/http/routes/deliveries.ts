import * as z from 'zod';
import { invalidParams, taskNotFound } from '../../../protocol/errors.ts';
import { requireScopes } from '../../../protocol/scopes.ts';
import { type Operation, ownerOf } from '../../../protocol/service.ts';
import { violationsOf } from '../../../protocol/violations.ts';
import { DELIVERY_STATES } from '../../../store/webhook-store.ts';
import { type Asker, denial, judgeCall } from '../../access/authorization.ts';
import type { Endpoint } from '../../agents/endpoint.ts';
import { controlsOf, MAX_DELIVERIES } from '../../services/controls.ts';
import type { ServerServices } from '../../services/services.ts';
import type { Exchange, HttpReply } from '../exchange.ts';
import { readJsonBody } from '../json-body.ts';
import { callerOf, jsonReply } from '../requests.ts';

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

/** These routes stand under the same scopes and rules as the operation that they are nearest to. */
async function authorize(
  services: ServerServices,
  endpoint: Endpoint,
  asker: Asker,
  call: [Operation, { taskId?: string }],
): Promise<void> {
  const { rules } = services.access;
  requireScopes(asker.caller, endpoint.scopesFor(asker.tenant));
  if (rules && !(await judgeCall({ rules, store: services.store }, endpoint, asker, call)).allowed)
    throw denial(rules, call[0]);
}

/** How the caller's own webhooks stand. */
export async function answerDeliveries(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const caller = await callerOf(services, http);
  const { tenant, ...filter } = read(filterSchema, Object.fromEntries(new URLSearchParams(http.query)));
  const refusals = new Map<string, unknown>();
  for (const endpoint of services.endpoints.values()) {
    await authorize(services, endpoint, { caller, tenant }, [
      'ListTaskPushNotificationConfigs',
      filter,
    ]).catch((error) => refusals.set(endpoint.id, error));
  }
  if (refusals.size === services.endpoints.size) throw [...refusals.values()][0];
  const deliveries = [];
  for (const delivery of await services.store.webhooks.deliveries({
    ...filter,
    owner: ownerOf(caller, tenant),
    limit: MAX_DELIVERIES,
  })) {
    if (refusals.size === 0 || !refusals.has((await services.store.head(delivery.taskId))?.agent ?? ''))
      deliveries.push(delivery);
  }
  return jsonReply({ deliveries });
}

export async function answerRetry(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const caller = await callerOf(services, http);
  const { tenant, taskId, id } = read(nameSchema, await readJsonBody(http, services.settings.limits));
  const head = await services.store.head(taskId);
  const endpoint = [...services.endpoints.values()].find((served) => served.id === head?.agent);
  if (!endpoint || head?.owner !== ownerOf(caller, tenant)) throw taskNotFound(taskId);
  await authorize(services, endpoint, { caller, tenant }, ['CreateTaskPushNotificationConfig', { taskId }]);
  await controlsOf(services).retryDelivery({ taskId, id });
  return jsonReply({});
}

import * as z from 'zod';
import { taskNotFound } from '../../../protocol/errors.ts';
import { ownerOf } from '../../../protocol/service.ts';
import { DELIVERY_STATES, MAX_DELIVERIES } from '../../../store/webhook-store.ts';
import { controlsOf } from '../../calls/controls.ts';
import type { ServerServices } from '../../services/services.ts';
import type { Exchange, HttpReply } from '../exchange.ts';
import { jsonReply } from '../replies.ts';
import { authenticate, readParams } from '../requests.ts';

const text = z.string().min(1);
const filterSchema = z.object({
  tenant: text.optional(),
  taskId: text.optional(),
  state: z.enum(DELIVERY_STATES).optional(),
});
const nameSchema = z.object({ tenant: text.optional(), taskId: text, id: text });

/** The state of the caller's own webhooks. It needs the same access as ListTaskPushNotificationConfigs. */
export async function listDeliveries(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const caller = await authenticate(services, http);
  const { tenant, ...filter } = await readParams(services, http, filterSchema);
  const refusals = new Map<string, unknown>();
  for (const endpoint of services.endpoints.values()) {
    await services.access.authorizer
      .authorize({ caller, tenant }, endpoint, 'ListTaskPushNotificationConfigs', filter)
      .catch((error) => refusals.set(endpoint.id, error));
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

/** It needs the same access as CreateTaskPushNotificationConfig. */
export async function retryDelivery(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const caller = await authenticate(services, http);
  const { tenant, taskId, id } = await readParams(services, http, nameSchema);
  const head = await services.store.head(taskId);
  const endpoint = [...services.endpoints.values()].find((served) => served.id === head?.agent);
  if (!endpoint || head?.owner !== ownerOf(caller, tenant)) throw taskNotFound(taskId);
  await services.access.authorizer.authorize(
    { caller, tenant },
    endpoint,
    'CreateTaskPushNotificationConfig',
    { taskId },
  );
  await controlsOf(services).retryDelivery({ taskId, id });
  return jsonReply({});
}

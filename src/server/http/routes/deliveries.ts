import * as z from 'zod';
import { hasReason, taskNotFound } from '../../../protocol/errors.ts';
import { type Caller, ownerOf } from '../../../protocol/service.ts';
import { parseParams } from '../../../protocol/violations.ts';
import { requirePush } from '../../../push/operations.ts';
import { DELIVERY_STATES, type Delivery, MAX_DELIVERIES } from '../../../store/webhook-store.ts';
import { wholeNumber } from '../../../support/whole-number.ts';
import { controlsOf } from '../../calls/controls.ts';
import type { ServerServices } from '../../services/services.ts';
import type { Exchange, HttpReply } from '../exchange.ts';
import { jsonReply } from '../replies.ts';
import { authenticate, readParams } from '../requests.ts';

const RETRIED_AT_ONCE = 100;
const FAILING = ['retrying', 'given-up'] as const;

const text = z.string().min(1);
const filterSchema = z.object({
  tenant: text.optional(),
  taskId: text.optional(),
  state: z.enum(DELIVERY_STATES).optional(),
  pageSize: wholeNumber(1, MAX_DELIVERIES).default(MAX_DELIVERIES),
  pageToken: wholeNumber(1, Number.MAX_SAFE_INTEGER).optional(),
});
const nameSchema = z.object({ tenant: text.optional(), taskId: text, id: text });
const allSchema = z.strictObject({
  all: z.literal(true),
  tenant: text.optional(),
  taskId: text.optional(),
  state: z.enum(FAILING).optional(),
});

/** With no owner, these cover every caller. */
async function readPage(
  { store }: ServerServices,
  { taskId, state, pageSize: limit, pageToken: before }: z.output<typeof filterSchema>,
  owner?: string,
) {
  const { deliveries, next } = await store.webhooks.deliveries({ owner, taskId, state, limit, before });
  return { deliveries, nextPageToken: next?.toString() };
}

async function retryAll(
  services: ServerServices,
  { taskId, state: only }: z.output<typeof allSchema>,
  own?: { owner: string; mayRetry(delivery: Delivery): Promise<boolean> },
) {
  const { webhooks } = services.store;
  const { sender } = requirePush(services.push);
  let retried = 0;
  async function retry(delivery: Delivery) {
    if (own && !(await own.mayRetry(delivery))) return;
    await webhooks.retry(delivery);
    retried++;
  }
  // In this order, a webhook that fails again at once is not retried twice.
  for (const state of only ? [only] : FAILING) {
    const query = { owner: own?.owner, taskId, state, limit: RETRIED_AT_ONCE };
    let before: number | undefined;
    do {
      const page = await webhooks.deliveries({ ...query, before });
      await Promise.all(page.deliveries.map(retry));
      before = page.next;
    } while (before !== undefined);
  }
  sender.wake();
  return { retried };
}

async function readRetry(services: ServerServices, http: Exchange) {
  const body = await readParams(services, http, z.looseObject({}));
  return 'all' in body ? parseParams(allSchema, body) : parseParams(nameSchema, body);
}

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
  const page = await readPage(services, filter, ownerOf(caller, tenant));
  return jsonReply({ ...page, deliveries: page.deliveries.filter(({ agent }) => !refusals.has(agent)) });
}

async function authorizeRetry(
  services: ServerServices,
  subject: { caller: Caller; tenant?: string },
  taskId: string,
): Promise<void> {
  const head = await services.store.head(taskId);
  const endpoint = [...services.endpoints.values()].find((served) => served.id === head?.agent);
  if (!endpoint || head?.owner !== ownerOf(subject.caller, subject.tenant)) throw taskNotFound(taskId);
  await services.access.authorizer.authorize(subject, endpoint, 'CreateTaskPushNotificationConfig', {
    taskId,
  });
}

/** Each webhook needs the same access as CreateTaskPushNotificationConfig. `all` passes over those that lack it. */
export async function retryDelivery(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const caller = await authenticate(services, http);
  const request = await readRetry(services, http);
  const subject = { caller, tenant: request.tenant };
  if ('all' in request) {
    const mayRetry = ({ taskId }: Delivery) =>
      authorizeRetry(services, subject, taskId).then(
        () => true,
        (error) => (hasReason(error, 'PERMISSION_DENIED', 'TASK_NOT_FOUND') ? false : Promise.reject(error)),
      );
    return jsonReply(await retryAll(services, request, { owner: ownerOf(caller, request.tenant), mayRetry }));
  }
  await authorizeRetry(services, subject, request.taskId);
  await controlsOf(services).retryDelivery(request);
  return jsonReply({});
}

/** The same two requests for every caller's webhooks. Only an operator may make them. */
export function anyDeliveries(services: ServerServices, http: Exchange) {
  return {
    list: async () => readPage(services, await readParams(services, http, filterSchema)),
    async retry() {
      const request = await readRetry(services, http);
      if ('all' in request) return retryAll(services, request);
      await controlsOf(services).retryDelivery(request);
      return {};
    },
  };
}

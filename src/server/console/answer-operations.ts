import * as z from 'zod';
import type { CallCounts } from '../../console/api.ts';
import { requireScopes } from '../../protocol/scopes.ts';
import { DELIVERY_STATES } from '../../store/webhook-store.ts';
import { METRICS_SCOPE } from '../access/authorization.ts';
import type { Exchange, HttpReply } from '../http/exchange.ts';
import { callerOf, jsonReply } from '../http/requests.ts';
import { controlsOf } from '../services/controls.ts';
import type { ServerServices } from '../services/services.ts';
import { isOperator, readParams, requireOperator, text } from './requests.ts';

const filterSchema = z.object({ taskId: text.optional(), state: z.enum(DELIVERY_STATES).optional() });
const nameSchema = z.object({ taskId: text, id: text });

/** Every caller's webhooks. Others have `/push/deliveries` for their own. */
export async function answerAllDeliveries(services: ServerServices, http: Exchange): Promise<HttpReply> {
  await requireOperator(services, http);
  return jsonReply({
    deliveries: await controlsOf(services).listDeliveries(await readParams(services, http, filterSchema)),
  });
}

export async function answerAnyRetry(services: ServerServices, http: Exchange): Promise<HttpReply> {
  await requireOperator(services, http);
  await controlsOf(services).retryDelivery(await readParams(services, http, nameSchema));
  return jsonReply({});
}

export async function answerCalls(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const caller = await callerOf(services, http);
  if (!isOperator(caller)) requireScopes(caller, [METRICS_SCOPE]);
  const { recentCalls, calls } = services.metrics;
  const totals = (await calls.get()).values.map(({ labels, value }) => ({
    method: String(labels.method),
    outcome: String(labels.outcome),
    count: value,
  }));
  return jsonReply({ ...recentCalls.read(), totals } satisfies CallCounts);
}

import * as z from 'zod';
import type { CallCounts } from '../../console/api.ts';
import { requireScopes } from '../../protocol/scopes.ts';
import { DELIVERY_STATES } from '../../store/webhook-store.ts';
import { METRICS_SCOPE } from '../authorization.ts';
import { controlsOf } from '../controls.ts';
import type { Core } from '../core.ts';
import type { Exchange, HttpReply } from '../http/exchange.ts';
import { callerOf, jsonReply } from '../http/site.ts';
import { isOperator, readParams, requireOperator, text } from './requests.ts';

const filterSchema = z.object({ taskId: text.optional(), state: z.enum(DELIVERY_STATES).optional() });
const nameSchema = z.object({ taskId: text, id: text });

/** Every caller's webhooks. Others have `/push/deliveries` for their own. */
export async function answerAllDeliveries(core: Core, http: Exchange): Promise<HttpReply> {
  await requireOperator(core, http);
  return jsonReply({
    deliveries: await controlsOf(core).listDeliveries(await readParams(core, http, filterSchema)),
  });
}

export async function answerAnyRetry(core: Core, http: Exchange): Promise<HttpReply> {
  await requireOperator(core, http);
  await controlsOf(core).retryDelivery(await readParams(core, http, nameSchema));
  return jsonReply({});
}

export async function answerCalls(core: Core, http: Exchange): Promise<HttpReply> {
  const caller = await callerOf(core, http);
  if (!isOperator(caller)) requireScopes(caller, [METRICS_SCOPE]);
  const { recentCalls, calls } = core.metrics;
  const totals = (await calls.get()).values.map(({ labels, value }) => ({
    method: String(labels.method),
    outcome: String(labels.outcome),
    count: value,
  }));
  return jsonReply({ ...recentCalls.read(), totals } satisfies CallCounts);
}

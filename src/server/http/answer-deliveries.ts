import * as z from 'zod';
import { A2AError, invalidParams } from '../../protocol/errors.ts';
import { ownerOf } from '../../protocol/service.ts';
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

/** How the caller's own webhooks stand. */
export async function answerDeliveries(core: Core, http: Exchange): Promise<HttpReply> {
  const caller = await callerOf(core, http);
  const { tenant, ...filter } = read(filterSchema, Object.fromEntries(new URLSearchParams(http.query)));
  return jsonReply({
    deliveries: await core.store.webhooks.deliveries({
      ...filter,
      owner: ownerOf(caller, tenant),
      limit: MAX_DELIVERIES,
    }),
  });
}

export async function answerRetry(core: Core, http: Exchange): Promise<HttpReply> {
  const caller = await callerOf(core, http);
  const { tenant, taskId, id } = read(nameSchema, await readJsonBody(http, core.settings.limits));
  const own = await core.store.webhooks.deliveries({
    taskId,
    owner: ownerOf(caller, tenant),
    limit: MAX_DELIVERIES,
  });
  if (!own.some((delivery) => delivery.id === id))
    throw new A2AError('TASK_NOT_FOUND', 'The task has no such webhook');
  await controlsOf(core).retryDelivery({ taskId, id });
  return jsonReply({});
}

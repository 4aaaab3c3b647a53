import * as z from 'zod';
import { DELIVERY_STATES } from '../../store/webhook-store.ts';
import { type ConsoleContext, text } from './context.ts';

const filterSchema = z.object({ taskId: text.optional(), state: z.enum(DELIVERY_STATES).optional() });
const nameSchema = z.object({ taskId: text, id: text });

/** Lists every caller's webhooks. Other callers use `/push/deliveries` for their own. */
export async function listDeliveries(context: ConsoleContext) {
  await context.authenticate('operate');
  return { deliveries: await context.listDeliveries(await context.params(filterSchema)) };
}

export async function retryDelivery(context: ConsoleContext) {
  await context.authenticate('operate');
  await context.retryDelivery(await context.params(nameSchema));
  return {};
}

export async function getCallCounts(context: ConsoleContext) {
  await context.authenticate('seeCalls');
  return context.callCounts();
}

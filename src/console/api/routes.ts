import * as z from 'zod';
import { DELIVERY_STATES } from '../../store/webhook-store.ts';
import { createChecker } from '../checker.ts';
import { CONSOLE_PATH } from '../files.ts';
import { runCheck } from './check.ts';
import { type ConsoleContext, text } from './context.ts';
import { getSession } from './session.ts';
import { getTaskLog, listTasks } from './tasks.ts';

type Route = [method: 'GET' | 'POST', path: string, handler: (context: ConsoleContext) => Promise<object>];

const API = `${CONSOLE_PATH}/api`;

const filterSchema = z.object({ taskId: text.optional(), state: z.enum(DELIVERY_STATES).optional() });
const webhookSchema = z.object({ taskId: text, id: text });

async function listDeliveries(context: ConsoleContext) {
  await context.authenticate('operate');
  return { deliveries: await context.listDeliveries(await context.params(filterSchema)) };
}

async function retryDelivery(context: ConsoleContext) {
  await context.authenticate('operate');
  await context.retryDelivery(await context.params(webhookSchema));
  return {};
}

/** What the page needs beyond A2A. Each handler returns the JSON body of its response. */
export function apiRoutes(): Route[] {
  const runChecker = createChecker();
  return [
    ['GET', `${API}/session`, getSession],
    ['GET', `${API}/tasks`, listTasks],
    ['GET', `${API}/task-log`, getTaskLog],
    ['GET', `${API}/deliveries`, listDeliveries],
    ['POST', `${API}/retry`, retryDelivery],
    ['GET', `${API}/calls`, (context) => context.authenticate('seeCalls').then(context.callCounts)],
    ['POST', `${API}/check`, (context) => runCheck(context, runChecker)],
  ];
}

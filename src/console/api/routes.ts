import * as z from 'zod';
import { wholeNumber } from '../../support/whole-number.ts';
import { createChecker } from '../checker.ts';
import { CONSOLE_PATH } from '../files.ts';
import { runCheck } from './check.ts';
import type { ConsoleContext } from './context.ts';
import { getSession } from './session.ts';
import { taskLister } from './task-list.ts';
import { getTaskLog } from './task-log.ts';

type Handler = (context: ConsoleContext) => Promise<object>;

const API = `${CONSOLE_PATH}/api`;

const usageSchema = z.object({ lastMs: wholeNumber(1, Number.MAX_SAFE_INTEGER).optional() });

async function getUsage({ params, store }: ConsoleContext) {
  const { lastMs } = await params(usageSchema);
  return { usage: await store.usage.totals({ since: lastMs && Date.now() - lastMs }) };
}

const forOperators =
  (handler: Handler): Handler =>
  (context) =>
    context.authenticate('operate').then(() => handler(context));

/** What the page needs beyond A2A. Each handler returns the JSON body of its response. */
export function apiRoutes(): [method: 'GET' | 'POST', path: string, handler: Handler][] {
  const runChecker = createChecker();
  return [
    ['GET', `${API}/session`, getSession],
    ['GET', `${API}/tasks`, forOperators(taskLister())],
    ['GET', `${API}/task-log`, getTaskLog],
    ['GET', `${API}/deliveries`, forOperators(({ deliveries }) => deliveries.list())],
    ['POST', `${API}/retry`, forOperators(({ deliveries }) => deliveries.retry())],
    ['GET', `${API}/usage`, forOperators(getUsage)],
    ['GET', `${API}/calls`, (context) => context.authenticate('seeCalls').then(context.callCounts)],
    ['POST', `${API}/check`, (context) => runCheck(context, runChecker)],
  ];
}

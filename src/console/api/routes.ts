import { createChecker } from '../checker.ts';
import { CONSOLE_PATH } from '../files.ts';
import { runCheck } from './check.ts';
import type { ConsoleContext } from './context.ts';
import { getCallCounts, listDeliveries, retryDelivery } from './operations.ts';
import { getSession } from './session.ts';
import { getTaskLog, listTasks } from './tasks.ts';

type Route = [method: 'GET' | 'POST', path: string, handler: (context: ConsoleContext) => Promise<object>];

const API = `${CONSOLE_PATH}/api`;

/** What the page needs beyond A2A. Each handler returns the JSON body of its response. */
export function apiRoutes(): Route[] {
  const runChecker = createChecker();
  return [
    ['GET', `${API}/session`, getSession],
    ['GET', `${API}/tasks`, listTasks],
    ['GET', `${API}/task-log`, getTaskLog],
    ['GET', `${API}/deliveries`, listDeliveries],
    ['POST', `${API}/retry`, retryDelivery],
    ['GET', `${API}/calls`, getCallCounts],
    ['POST', `${API}/check`, (context) => runCheck(context, runChecker)],
  ];
}

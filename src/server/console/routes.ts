import { createChecker } from '../../console/checker.ts';
import { answerFile, CONSOLE_PATH, FILE_PATHS } from '../../console/files.ts';
import type { Exchange, HttpReply } from '../http/exchange.ts';
import type { Site } from '../http/site.ts';
import { answerCheck } from './answer-check.ts';
import { answerAllDeliveries, answerAnyRetry, answerCalls } from './answer-operations.ts';
import { answerSession } from './answer-session.ts';
import { answerTaskLog, answerTasks } from './answer-tasks.ts';

type Route = [method: 'GET' | 'POST', path: string, answer: (http: Exchange) => Promise<HttpReply>];

const API = `${CONSOLE_PATH}/api`;

/** The console's files, and what its page needs beyond A2A. None if the console is turned off. */
export function consoleRoutes(site: Site): Route[] {
  const { core } = site;
  if (!core.settings.console) return [];
  const runChecker = createChecker();
  return [
    ...FILE_PATHS.map(
      (path): Route => ['GET', path, (http) => answerFile(path, http.header('if-none-match'))],
    ),
    ['GET', `${API}/session`, (http) => answerSession(core, http)],
    ['GET', `${API}/tasks`, (http) => answerTasks(core, http)],
    ['GET', `${API}/task-log`, (http) => answerTaskLog(core, http)],
    ['GET', `${API}/deliveries`, (http) => answerAllDeliveries(core, http)],
    ['POST', `${API}/retry`, (http) => answerAnyRetry(core, http)],
    ['GET', `${API}/calls`, (http) => answerCalls(core, http)],
    ['POST', `${API}/check`, (http) => answerCheck(site, http, runChecker)],
  ];
}

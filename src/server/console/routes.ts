import { createChecker } from '../../console/checker.ts';
import { answerFile, CONSOLE_PATH, FILE_PATHS } from '../../console/files.ts';
import type { Exchange, HttpReply } from '../http/exchange.ts';
import type { Site } from '../http/requests.ts';
import { answerCheck } from './answer-check.ts';
import { answerAllDeliveries, answerAnyRetry, answerCalls } from './answer-operations.ts';
import { answerSession } from './answer-session.ts';
import { answerTaskLog, answerTasks } from './answer-tasks.ts';

type Route = [method: 'GET' | 'POST', path: string, answer: (http: Exchange) => Promise<HttpReply>];

const API = `${CONSOLE_PATH}/api`;

/** The console's files, and what its page needs beyond A2A. None if the console is turned off. */
export function consoleRoutes(site: Site): Route[] {
  const { services } = site;
  if (!services.settings.console) return [];
  const runChecker = createChecker();
  return [
    ...FILE_PATHS.map(
      (path): Route => ['GET', path, (http) => answerFile(path, http.header('if-none-match'))],
    ),
    ['GET', `${API}/session`, (http) => answerSession(services, http)],
    ['GET', `${API}/tasks`, (http) => answerTasks(services, http)],
    ['GET', `${API}/task-log`, (http) => answerTaskLog(services, http)],
    ['GET', `${API}/deliveries`, (http) => answerAllDeliveries(services, http)],
    ['POST', `${API}/retry`, (http) => answerAnyRetry(services, http)],
    ['GET', `${API}/calls`, (http) => answerCalls(services, http)],
    ['POST', `${API}/check`, (http) => answerCheck(site, http, runChecker)],
  ];
}

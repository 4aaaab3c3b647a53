import { describeState } from '../../protocol/task-state.ts';
import type { OperatorRow } from '../../server/calls/operate.ts';
import { timeOf } from '../../support/duration.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { asUsage, EXIT, UsageError } from '../exit.ts';
import { print, printJson, printTable, remark } from '../output.ts';
import { serverRoutes } from '../server-routes.ts';
import { stateNamed } from './task-list.ts';

interface OperateFlags extends ConnectionFlags {
  agent?: string;
  caller?: string;
  status?: string;
  waitingFor?: string;
  since?: string;
  before?: string;
  limit?: number;
  reason?: string;
  dryRun?: boolean;
}

type Row = OperatorRow & { refusal?: string };

function filterOf(
  taskId: string | undefined,
  { agent, caller, status, waitingFor, since, before }: OperateFlags,
) {
  const iso = (time: string | undefined, flag: string) =>
    time && new Date(timeOf(time, flag) as number).toISOString();
  return asUsage(() => ({
    ...{ taskId, agent, caller, waitingFor, state: status && stateNamed(status) },
    ...{ since: iso(since, '--since'), before: iso(before, '--before') },
  }));
}

async function allPages(
  call: (pageToken: unknown) => Promise<Record<string, unknown>>,
  limit = Infinity,
): Promise<Row[]> {
  const rows: Row[] = [];
  let pageToken: unknown;
  do {
    const page = await call(pageToken);
    rows.push(...(page.tasks as Row[]));
    pageToken = page.nextPageToken;
  } while (pageToken && rows.length < limit);
  return rows.slice(0, limit);
}

function detailOf({ refusal, retriedAs, error, reason, waitingFor }: Row): string {
  const waits = waitingFor.map(
    ({ kind, name, since }) => `${kind}${name ? ` ${JSON.stringify(name)}` : ''} since ${since}`,
  );
  return refusal ?? (retriedAs && `retried as ${retriedAs}`) ?? error?.message ?? reason ?? waits.join(', ');
}

function printRows(tasks: Row[], { output }: OperateFlags): void {
  if (output === 'json') printJson({ tasks });
  else if (tasks.length === 0) remark('No task matches.');
  else
    printTable(
      ['TASK', 'AGENT', 'CALLER', 'STATE', 'DETAIL'],
      tasks.map((row) => [row.id, row.agent, row.caller, describeState(row.state), detailOf(row)]),
    );
}

export async function listCommand(
  url: string,
  taskId: string | undefined,
  flags: OperateFlags,
): Promise<void> {
  const filter = await filterOf(taskId, flags);
  const routes = await serverRoutes(url, flags);
  const limit = flags.limit ?? 100;
  const tasks = await allPages(
    (pageToken) => routes.get('/operator/tasks', { ...filter, pageToken }),
    limit + 1,
  );
  printRows(tasks.slice(0, limit), flags);
  if (tasks.length > limit) remark(`There are more. Narrow the filter, or raise --limit from ${limit}.`);
  const error = taskId !== undefined && flags.output === 'text' && tasks[0]?.error;
  if (error) print(`\n${error.stack}\nReference: ${error.reference}\n`);
}

export async function actCommand(
  action: 'cancel' | 'retry',
  url: string,
  taskId: string | undefined,
  flags: OperateFlags,
): Promise<void> {
  const filter = await filterOf(taskId, flags);
  if (Object.values(filter).every((value) => value === undefined))
    throw new UsageError("Give a task's id, or a filter such as --agent");
  const routes = await serverRoutes(url, flags);
  const { dryRun, reason } = flags;
  const tasks = await allPages((pageToken) =>
    routes.post(`/operator/${action}`, { ...filter, dryRun, reason, pageToken }),
  );
  printRows(tasks, flags);
  if (dryRun) remark(`Nothing was changed. Without --dry-run, this would ${action} ${tasks.length} tasks.`);
  if (tasks.some(({ refusal }) => refusal)) process.exitCode = EXIT.failed;
}

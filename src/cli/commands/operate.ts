import { describeState } from '../../protocol/task-state.ts';
import type { OperatorRow } from '../../server/calls/operate.ts';
import { timestampOf } from '../../support/duration.ts';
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
  until?: string;
  limit?: number;
  reason?: string;
  dryRun?: boolean;
}

type Row = OperatorRow & { refusal?: string };

function filterOf(
  url: string,
  taskId: string | undefined,
  { agent, caller, status, waitingFor, since, until }: OperateFlags,
) {
  // The name in an agent's address need not be the id that its tasks have, so it cannot stand for the filter.
  if (taskId === undefined && agent === undefined && /\/agents\/[^/]+(\/\.well-known\/[^/]+)?\/*$/.test(url))
    throw new UsageError(
      "That is one agent's address, but this covers all of a server's agents. Add --agent, or give the server's address",
    );
  return asUsage(() => ({
    ...{ taskId, agent, caller, waitingFor, state: status && stateNamed(status) },
    ...{ since: timestampOf(since, '--since'), until: timestampOf(until, '--until') },
  }));
}

async function* allRows(call: (pageToken: unknown) => Promise<Record<string, unknown>>): AsyncGenerator<Row> {
  let pageToken: unknown;
  do {
    const page = await call(pageToken);
    yield* page.tasks as Row[];
    pageToken = page.nextPageToken;
  } while (pageToken);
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
  const filter = await filterOf(url, taskId, flags);
  const routes = await serverRoutes(url, flags);
  const limit = flags.limit ?? 100;
  const tasks: Row[] = [];
  for await (const row of allRows((pageToken) => routes.get('/operator/tasks', { ...filter, pageToken })))
    if (tasks.push(row) > limit) break;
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
  const filter = await filterOf(url, taskId, flags);
  if (Object.values(filter).every((value) => value === undefined))
    throw new UsageError("Give a task's id, or a filter such as --agent");
  const routes = await serverRoutes(url, flags);
  const { dryRun, reason } = flags;
  const act = (pageToken: unknown) =>
    routes.post(`/operator/${action}`, { ...filter, dryRun, reason, pageToken });
  const tasks: Row[] = [];
  try {
    for await (const row of allRows(act)) tasks.push(row);
  } catch (error) {
    // What the earlier pages did is not undone, so the operator must see it.
    if (tasks.length > 0) printRows(tasks, flags);
    throw error;
  }
  printRows(tasks, flags);
  const accepted = tasks.filter(({ refusal }) => !refusal).length;
  if (dryRun) remark(`Nothing was changed. Without --dry-run, this would ${action} ${accepted} tasks.`);
  if (accepted < tasks.length) process.exitCode = EXIT.failed;
}

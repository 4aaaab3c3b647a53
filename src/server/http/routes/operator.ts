import * as z from 'zod';
import { A2AError, invalidField, taskNotFound } from '../../../protocol/errors.ts';
import { ownerOf } from '../../../protocol/service.ts';
import {
  cancelAs,
  FIRST_PAGE_TOKEN,
  findTasks,
  isUnfinished,
  type OperatorRow,
  retryAs,
  type StateTest,
  taskFilterSchema,
} from '../../calls/operate.ts';
import type { ServerServices } from '../../services/services.ts';
import type { Exchange, HttpReply } from '../exchange.ts';
import { jsonReply } from '../replies.ts';
import { authenticate, readParams } from '../requests.ts';

const retrySchema = taskFilterSchema.extend({ dryRun: z.boolean().optional() });
const cancelSchema = retrySchema.extend({ reason: z.string().max(1000).optional() });

/** Gives the operator's whole name, for the log. */
async function authenticateOperator(services: ServerServices, http: Exchange): Promise<string> {
  const caller = await authenticate(services, http);
  services.access.authorizer.requirePermission(caller, 'operate');
  return ownerOf(caller);
}

export async function listAnyTasks(services: ServerServices, http: Exchange): Promise<HttpReply> {
  await authenticateOperator(services, http);
  return jsonReply(await findTasks(services, await readParams(services, http, taskFilterSchema)));
}

/**
 * Acts on one page of the tasks that match. A task that is named by its id gives its own error, and the others are listed with theirs.
 * A dry run calls `check` in place of `act`.
 */
async function actOn(
  services: ServerServices,
  { dryRun, ...filter }: z.output<typeof retrySchema>,
  among: StateTest,
  act: (taskId: string) => Promise<Partial<OperatorRow>>,
  check?: (row: OperatorRow) => void,
) {
  const { pageToken: _page, ...conditions } = filter;
  if (Object.keys(conditions).length === 0)
    throw invalidField('taskId', 'is required, unless there is a filter');
  const { tasks: found, nextPageToken } = await findTasks(services, filter, among);
  const { taskId } = filter;
  if (taskId !== undefined && found.length === 0 && !nextPageToken) throw taskNotFound(taskId);
  const applies = ({ state, retriedAs }: OperatorRow) => among(state) && !retriedAs;
  const perform = async (row: OperatorRow) => (dryRun ? void check?.(row) : act(row.id));
  const tasks: (OperatorRow & { refusal?: string })[] = [];
  for (const row of found.filter((one) => applies(one) || (taskId !== undefined && !dryRun))) {
    const refused = (error: unknown) =>
      error instanceof A2AError && taskId === undefined ? { refusal: error.message } : Promise.reject(error);
    tasks.push({ ...row, ...(await perform(row).catch(refused)) });
  }
  return { tasks, nextPageToken };
}

export async function cancelAnyTasks(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const by = await authenticateOperator(services, http);
  const { reason, ...request } = await readParams(services, http, cancelSchema);
  const cancel = async (id: string) => ({
    state: (await cancelAs(services, by, id, reason)).status.state,
    waitingFor: [],
  });
  const page = await actOn(services, request, isUnfinished, cancel);
  // A task that reports progress moves to the top of the list. The canceled ones have left it, so the next page begins there.
  const beginsAgain =
    page.nextPageToken &&
    !request.waitingFor &&
    page.tasks.some(({ state }) => state === 'TASK_STATE_CANCELED');
  return jsonReply(beginsAgain ? { ...page, nextPageToken: FIRST_PAGE_TOKEN } : page);
}

export async function retryAnyTasks(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const by = await authenticateOperator(services, http);
  const request = await readParams(services, http, retrySchema);
  const retry = async (id: string) => ({ retriedAs: (await retryAs(services, by, id)).id });
  const check = (row: OperatorRow) => services.runtime.checkRetry(row);
  return jsonReply(await actOn(services, request, (state) => state === 'TASK_STATE_FAILED', retry, check));
}

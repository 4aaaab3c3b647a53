import * as z from 'zod';
import { A2AError, invalidField, taskNotFound } from '../../../protocol/errors.ts';
import { ownerOf } from '../../../protocol/service.ts';
import { isTerminal } from '../../../protocol/task-state.ts';
import { cancelAs, findTasks, type OperatorRow, retryAs, taskFilterSchema } from '../../calls/operate.ts';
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

/** Acts on one page of the tasks that match. A task that is named by its id gives its own error, and the others are listed with theirs. */
async function actOn(
  services: ServerServices,
  { dryRun, ...filter }: z.output<typeof retrySchema>,
  applies: (row: OperatorRow) => boolean,
  act: (taskId: string) => Promise<Partial<OperatorRow>>,
): Promise<HttpReply> {
  const { pageToken: _page, ...conditions } = filter;
  if (Object.keys(conditions).length === 0)
    throw invalidField('taskId', 'is required, unless there is a filter');
  const { tasks: found, nextPageToken } = await findTasks(services, filter);
  const { taskId } = filter;
  if (taskId !== undefined && found.length === 0 && !nextPageToken) throw taskNotFound(taskId);
  const tasks: (OperatorRow & { refusal?: string })[] = [];
  for (const row of found.filter((one) => applies(one) || (taskId !== undefined && !dryRun))) {
    const refused = (error: unknown) =>
      error instanceof A2AError && taskId === undefined ? { refusal: error.message } : Promise.reject(error);
    tasks.push({ ...row, ...(dryRun ? {} : await act(row.id).catch(refused)) });
  }
  return jsonReply({ tasks, nextPageToken });
}

export async function cancelAnyTasks(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const by = await authenticateOperator(services, http);
  const { reason, ...request } = await readParams(services, http, cancelSchema);
  const cancel = async (id: string) => ({
    state: (await cancelAs(services, by, id, reason)).status.state,
    waitingFor: [],
  });
  return actOn(services, request, ({ state }) => !isTerminal(state), cancel);
}

export async function retryAnyTasks(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const by = await authenticateOperator(services, http);
  const request = await readParams(services, http, retrySchema);
  const retry = async (id: string) => ({ retriedAs: (await retryAs(services, by, id)).id });
  return actOn(
    services,
    request,
    ({ state, retriedAs }) => state === 'TASK_STATE_FAILED' && !retriedAs,
    retry,
  );
}

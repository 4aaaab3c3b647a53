import { quote } from '../../protocol/errors.ts';
import type { Delivery } from '../../store/webhook-store.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { printJson, printTable, remark } from '../output.ts';
import { serverRoutes } from '../server-routes.ts';

type PushFlags = ConnectionFlags & { tenant?: string; taskId?: string; state?: string };

async function openRoutes(url: string, flags: PushFlags) {
  const { get, post } = await serverRoutes(url, flags);
  const { state, tenant } = flags;
  return {
    retry: (taskId: string, id: string) => post('/push/retry', { taskId, id, tenant }),
    list: async (taskId: string | undefined) =>
      ((await get('/push/deliveries', { taskId, state, tenant })).deliveries ?? []) as Delivery[],
  };
}

export async function listCommand(url: string, flags: PushFlags): Promise<void> {
  const deliveries = await (await openRoutes(url, flags)).list(flags.taskId);
  if (flags.output === 'json') return printJson({ deliveries });
  if (deliveries.length === 0) return remark('There are no webhooks.');
  const rows = deliveries.map((one) =>
    [one.taskId, one.id, one.origin, one.state, one.pendingEvents, one.attempts, one.lastError ?? ''].map(
      String,
    ),
  );
  printTable(['TASK', 'WEBHOOK', 'ORIGIN', 'STATE', 'PENDING', 'ATTEMPTS', 'LAST ERROR'], rows);
}

export async function retryCommand(
  url: string,
  taskId: string,
  id: string | undefined,
  flags: PushFlags,
): Promise<void> {
  const routes = await openRoutes(url, flags);
  const failing = async () => {
    const all = await routes.list(taskId);
    if (all.length === 0) throw new Error(`You have no webhook on a task ${quote(taskId)}`);
    return all.flatMap((one) => (['retrying', 'given-up'].includes(one.state) ? one.id : []));
  };
  const retried = id === undefined ? await failing() : [id];
  for (const one of retried) await routes.retry(taskId, one);
  if (flags.output === 'json') printJson({ retried });
  else
    remark(
      retried.length > 0 ? `Trying again: ${retried.join(', ')}` : 'No webhook of that task is failing.',
    );
}

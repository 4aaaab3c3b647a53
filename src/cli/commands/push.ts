import { peerError } from '../../bindings/peer-error.ts';
import { readText } from '../../bindings/read-body.ts';
import { senderTo } from '../../client/connect.ts';
import { quote } from '../../protocol/errors.ts';
import type { Delivery } from '../../store/webhook-store.ts';
import { isRecord, parseJson } from '../../support/json.ts';
import { connectOptions } from '../connect-options.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { printJson, printTable, remark } from '../output.ts';

type PushFlags = ConnectionFlags & { tenant?: string; taskId?: string; state?: string };

const MAX_ANSWER_LENGTH = 16 * 1024 * 1024;

/** `url` may be that of one of the server's agents, or of its card. */
async function openRoutes(url: string, flags: PushFlags) {
  const options = await connectOptions(flags, url);
  const given = new URL(url);
  const base = given.origin + given.pathname.replace(/(\/agents\/[^/]+)?(\/\.well-known\/[^/]+)?\/*$/, '');
  const send = senderTo(given, options);
  const request = async (path: string, body?: object) => {
    const sending = body
      ? { method: 'POST', body: JSON.stringify(body), headers: { 'content-type': 'application/json' } }
      : { method: 'GET' };
    const response = await send({ ...sending, url: `${base}/push/${path}`, signal: options.signal });
    const answer = parseJson(await readText(response.chunks, MAX_ANSWER_LENGTH));
    if (response.status !== 200 || !isRecord(answer))
      throw peerError(answer ?? { message: `${base} is not a Tasuki server` }, response);
    return answer;
  };
  return {
    retry: (taskId: string, id: string) => request('retry', { taskId, id, tenant: flags.tenant }),
    async list(taskId: string | undefined) {
      const filter = Object.entries({ taskId, state: flags.state, tenant: flags.tenant }).filter(
        ([, value]) => value !== undefined,
      );
      return ((await request(`deliveries?${new URLSearchParams(filter as string[][])}`)).deliveries ??
        []) as Delivery[];
    },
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

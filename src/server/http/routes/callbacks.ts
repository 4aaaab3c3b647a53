import { timingSafeEqual } from 'node:crypto';
import { callbackKey } from '../../../agent/journal/format.ts';
import { A2AError } from '../../../protocol/errors.ts';
import { isTerminal } from '../../../protocol/task-state.ts';
import { SIGNALS } from '../../../runtime/driver.ts';
import { latestAttempt } from '../../../runtime/service/operator.ts';
import { storeUnavailable } from '../../../store/task-store.ts';
import { hash } from '../../../support/hash.ts';
import { parseCallbackPath } from '../../agents/callback-url.ts';
import type { ServerServices } from '../../services/services.ts';
import type { Exchange, HttpReply } from '../exchange.ts';
import { readJsonBody } from '../json-body.ts';
import { jsonReply } from '../replies.ts';

const MAX_BYTES = 256 * 1024;
const MAX_EVENTS = 1000;

const digestOf = (secret: unknown) => hash('sha256', String(secret), 'buffer');

/** A POST to a URL from `task.callbackUrl`. The URL is the credential, so no part of it goes into an error or a log. */
export async function postCallback(
  { store, runtime, settings }: ServerServices,
  http: Exchange,
): Promise<HttpReply> {
  const unavailable = (cause: unknown) => Promise.reject(storeUnavailable(cause));
  const { taskId, name, secret } = parseCallbackPath(http.pathname);
  const [memo] = await store.memos(taskId, callbackKey(name)).catch(unavailable);
  const head =
    memo &&
    timingSafeEqual(digestOf(memo[1]), digestOf(secret)) &&
    (await latestAttempt(store, taskId).catch(unavailable));
  if (!head) throw new A2AError('TASK_NOT_FOUND', 'No task has this callback URL');
  if (http.method !== 'POST')
    throw new A2AError('METHOD_NOT_ALLOWED', 'A callback URL takes a POST with a JSON body');
  if (isTerminal(head.state))
    throw new A2AError('UNSUPPORTED_OPERATION', 'The task has ended, and takes no more events', {
      httpStatus: 410,
    });
  if ((await store.countSignals(head.id, SIGNALS.event(name)).catch(unavailable)) >= MAX_EVENTS)
    throw new A2AError('RESOURCE_EXHAUSTED', `The callback is at its limit of ${MAX_EVENTS} events`);

  const { limits } = settings;
  const value = await readJsonBody(http, {
    ...limits,
    requestBytes: Math.min(limits.requestBytes, MAX_BYTES),
  });
  await runtime.notify(taskId, name, value, http.header('idempotency-key') ?? http.header('webhook-id'));
  return jsonReply({});
}

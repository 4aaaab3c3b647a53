import * as z from 'zod';
import { checkedAsIs } from '../../agent/outputs.ts';
import { type MessageInput, refuseUnknownKeys } from '../../client/options.ts';
import { A2AError } from '../../protocol/errors.ts';
import { type Caller, ownerOf } from '../../protocol/service.ts';
import type { SendMessageResponse, Task } from '../../protocol/types.ts';
import { requirePush } from '../../push/operations.ts';
import { inBatches } from '../../runtime/scheduler/housekeeping.ts';
import type { Usage } from '../../store/usage-store.ts';
import { type Delivery, MAX_DELIVERIES } from '../../store/webhook-store.ts';
import { timeOf } from '../../support/duration.ts';
import { throughJson } from '../../support/json.ts';
import { type ReloadOptions, reload } from '../services/reload.ts';
import type { ServerServices } from '../services/services.ts';
import { cancelAs, retryAs } from './operate.ts';
import { type SendAsOptions, sendAs } from './send-as.ts';

const notifySchema = z.strictObject({
  taskId: z.string(),
  name: z.string().min(1),
  key: z.string().optional(),
});

const cancelSchema = z.strictObject({ taskId: z.string(), reason: z.string().optional() });

/** Who the log says has acted. */
const APPLICATION = 'application';

interface UsageFilter {
  /** An id matches under any scheme and issuer. */
  caller?: string | Pick<Caller, 'scheme' | 'issuer' | 'id'>;
  /** The agent's id. */
  agent?: string;
  /** A time, or how long ago, such as `7 days`. */
  since?: Date | number | string;
  /** The end of the period, written like `since`. */
  until?: Date | number | string;
}

/** What the application may do to any caller's tasks, with either `serve` or `createHandler`. */
export interface Controls {
  /** The generated bearer token, if no `auth` was configured. */
  token?: string;
  /**
   * Sends a message as a caller would, with no socket. It waits for the task to finish or ask, unless it has
   * `returnImmediately`.
   *
   * @example
   * const { task } = await server.send('Write the weekly report', { as: 'scheduler' });
   */
  send(message: MessageInput, options: SendAsOptions): Promise<SendMessageResponse>;
  /**
   * The model tokens that tasks have reported, with a total for each caller, agent and model.
   *
   * @example
   * const totals = await server.usage({ caller: 'alice', since: '30 days' });
   */
  usage(filter?: UsageFilter): Promise<Usage[]>;
  /** Ends the task's wait in `task.authorize(name)`, which gets `value`. Rejects if the task cannot take it. */
  grant(taskId: string, name: string, value?: unknown): Promise<void>;
  /**
   * Sends a JSON value to `task.waitFor(name)`, now or when the task gets there. A task takes one for each `key`.
   * Rejects if the task has ended.
   *
   * @example
   * await server.notify(taskId, 'paid', { amount: 120 }, { key: 'payment-81' });
   */
  notify(taskId: string, name: string, value?: unknown, options?: { key?: string }): Promise<void>;
  /** Ends any caller's task as CANCELED. Its caller reads `reason`. Rejects if the task has ended in another way. */
  cancel(taskId: string, options?: { reason?: string }): Promise<Task>;
  /** Goes on with a failed task as a new one, which keeps its finished steps, answers and idempotency keys. A task has one retry at most. */
  retry(failedTaskId: string): Promise<Task>;
  /** Deletes every task of a caller, with its webhooks, files and usage, at every agent and tenant. Returns how many tasks. */
  erase(caller: Pick<Caller, 'scheme' | 'issuer' | 'id'>): Promise<number>;
  /** The delivery state of the latest 1,000 webhooks that match. */
  listDeliveries(filter?: { taskId?: string; state?: Delivery['state'] }): Promise<Delivery[]>;
  /** Tries a webhook that is retrying or given up again now, from the first event that it missed. */
  retryDelivery(webhook: { taskId: string; id: string }): Promise<void>;
  /** Replaces `auth`, `rules` and the remote `agents`, all three, with no stream dropped. If it rejects, nothing has changed. */
  reload(options: ReloadOptions): Promise<void>;
}

export function controlsOf(services: ServerServices): Controls {
  return {
    token: services.generatedToken?.token,
    send: async (message, options) => sendAs(services, message, { ...options }),
    async usage(filter = {}) {
      // A misspelt filter would otherwise give the totals of every caller.
      refuseUnknownKeys(filter, { caller: 1, agent: 1, since: 1, until: 1 });
      const { caller, agent, since, until } = filter;
      return services.store.usage.totals({
        ...(typeof caller === 'object' ? { owner: ownerOf(caller) } : { callerId: caller }),
        ...{ agent, since: timeOf(since, 'since'), until: timeOf(until, 'until') },
      });
    },
    cancel: async (taskId, options) =>
      cancelAs(
        services,
        APPLICATION,
        taskId,
        checkedAsIs(cancelSchema, { ...options, taskId }, 'arguments for cancel').reason,
      ),
    retry: (taskId) => retryAs(services, APPLICATION, taskId),
    reload: (options) => reload(services, options),
    grant: (taskId, name, value) => services.runtime.grant(taskId, name, value),
    async notify(taskId, name, value, options) {
      const { key } = checkedAsIs(notifySchema, { ...options, taskId, name }, 'arguments for notify');
      await services.runtime.notify(taskId, name, throughJson(value), key);
    },
    async erase(caller) {
      const count = await inBatches((limit) => services.store.erase(ownerOf(caller), limit));
      await services.files.erase(ownerOf(caller));
      return count;
    },
    listDeliveries: async ({ taskId, state } = {}) =>
      (await services.store.webhooks.deliveries({ taskId, state, limit: MAX_DELIVERIES })).deliveries,
    async retryDelivery(webhook) {
      const { sender } = requirePush(services.push);
      if (!(await services.store.webhooks.list(webhook.taskId)).some(({ id }) => id === webhook.id)) {
        throw new A2AError('TASK_NOT_FOUND', 'The task has no such webhook');
      }
      await services.store.webhooks.retry(webhook);
      sender.wake();
    },
  };
}

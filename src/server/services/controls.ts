import * as z from 'zod';
import { checkedAsIs } from '../../agent/outputs.ts';
import { A2AError } from '../../protocol/errors.ts';
import { type Caller, ownerOf } from '../../protocol/service.ts';
import { requirePush } from '../../push/operations.ts';
import { inBatches } from '../../runtime/scheduler/housekeeping.ts';
import type { Delivery } from '../../store/webhook-store.ts';
import { throughJson } from '../../support/json.ts';
import { type ReloadOptions, reload } from './reload.ts';
import type { ServerServices } from './services.ts';

export const MAX_DELIVERIES = 1000;

const notifySchema = z.strictObject({
  taskId: z.string(),
  name: z.string().min(1),
  key: z.string().optional(),
});

/** What the application may do to any caller's tasks, with either `serve` or `createHandler`. */
export interface Controls {
  /** The generated bearer token, if no `auth` was configured. */
  token?: string;
  /** Ends the task's wait in `task.authorize(name)`, which gets `value`. Rejects if the task cannot take it. */
  grant(taskId: string, name: string, value?: unknown): Promise<void>;
  /** Sends a JSON value to `task.waitFor(name)`, now or when the task gets there. A task takes one for each `key`. Rejects if the task has ended. */
  notify(taskId: string, name: string, value?: unknown, options?: { key?: string }): Promise<void>;
  /** Deletes every task of a caller, with its webhooks, at every agent and tenant. Returns how many. */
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
    reload: (options) => reload(services, options),
    grant: (taskId, name, value) => services.runtime.grant(taskId, name, value),
    async notify(taskId, name, value, options) {
      const { key } = checkedAsIs(notifySchema, { ...options, taskId, name }, 'arguments for notify');
      await services.runtime.notify(taskId, name, throughJson(value), key);
    },
    erase: (caller) => inBatches((limit) => services.store.erase(ownerOf(caller), limit)),
    listDeliveries: ({ taskId, state } = {}) =>
      services.store.webhooks.deliveries({ taskId, state, limit: MAX_DELIVERIES }),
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

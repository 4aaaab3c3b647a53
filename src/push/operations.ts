import { A2AError, invalidField, quote } from '../protocol/errors.ts';
import type { AgentService, CallContext, Operation } from '../protocol/service.ts';
import { protocolOf } from '../protocol/versions.ts';
import type { PushRegistry } from './registry.ts';

export function requirePush<Push>(push: Push | undefined): Push {
  if (push) return push;
  throw new A2AError('PUSH_NOTIFICATION_NOT_SUPPORTED', 'This agent does not send push notifications');
}

/** The four operations on webhooks. `checkOwner` throws for a task that is not the caller's. */
export function pushOperations(
  push: PushRegistry | undefined,
  checkOwner: (taskId: string, context: CallContext) => Promise<unknown>,
): Pick<AgentService, Extract<Operation, `${string}Push${string}`>> {
  async function registryFor(taskId: string, context: CallContext): Promise<PushRegistry> {
    const registry = requirePush(push);
    await checkOwner(taskId, context);
    return registry;
  }

  return {
    CreateTaskPushNotificationConfig: async (config, context) =>
      (await registryFor(config.taskId, context)).create(config.taskId, config, context.version),

    async GetTaskPushNotificationConfig({ taskId, id }, context) {
      const configs = await (await registryFor(taskId, context)).list(taskId, context.version);
      const hasNoId = protocolOf(context.version).pushConfigIdIsOptional && id === taskId;
      const found = configs.find((config) => config.id === id) ?? (hasNoId ? configs[0] : undefined);
      if (found) return found;
      throw new A2AError('TASK_NOT_FOUND', `The task has no push notification configuration ${quote(id)}`);
    },

    async ListTaskPushNotificationConfigs({ taskId, pageSize, pageToken = '0' }, context) {
      const configs = await (await registryFor(taskId, context)).list(taskId, context.version);
      if (!/^\d+$/.test(pageToken)) throw invalidField('pageToken', 'is not a token from an earlier page');
      const end = Number(pageToken) + (pageSize || configs.length);
      return {
        configs: configs.slice(Number(pageToken), end),
        nextPageToken: end < configs.length ? String(end) : '',
      };
    },

    async DeleteTaskPushNotificationConfig({ taskId, id }, context) {
      await (await registryFor(taskId, context)).delete({ taskId, id });
      return {};
    },
  };
}

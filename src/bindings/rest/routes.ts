import type { Operation } from '../../protocol/service.ts';
import type { OldOperation } from '../../protocol/v0_3/translations.ts';

export interface Route {
  /** A client tries them in this order. */
  methods: string[];
  /** With the request's fields in braces. */
  path: string;
}

const PUSH_CONFIGS = '/tasks/{taskId}/pushNotificationConfigs';

/** A path that ends in a verb comes before the one that would take the verb for part of the id. */
export const ROUTES: Record<Operation, Route> = {
  SendMessage: { methods: ['POST'], path: '/message:send' },
  SendStreamingMessage: { methods: ['POST'], path: '/message:stream' },
  CancelTask: { methods: ['POST'], path: '/tasks/{id}:cancel' },
  // The specification's prose says POST and its proto says GET.
  SubscribeToTask: { methods: ['POST', 'GET'], path: '/tasks/{id}:subscribe' },
  GetTask: { methods: ['GET'], path: '/tasks/{id}' },
  ListTasks: { methods: ['GET'], path: '/tasks' },
  CreateTaskPushNotificationConfig: { methods: ['POST'], path: PUSH_CONFIGS },
  ListTaskPushNotificationConfigs: { methods: ['GET'], path: PUSH_CONFIGS },
  GetTaskPushNotificationConfig: { methods: ['GET'], path: `${PUSH_CONFIGS}/{id}` },
  DeleteTaskPushNotificationConfig: { methods: ['DELETE'], path: `${PUSH_CONFIGS}/{id}` },
  GetExtendedAgentCard: { methods: ['GET'], path: '/extendedAgentCard' },
};

const { ListTasks: _notInOld, ...shared } = ROUTES;

/** 0.3's are under `/v1`. Its Python servers take only GET to subscribe. */
export const OLD_PREFIX = '/v1';
export const OLD_ROUTES: Record<OldOperation, Route> = {
  ...shared,
  SubscribeToTask: { ...ROUTES.SubscribeToTask, methods: ['GET', 'POST'] },
  GetExtendedAgentCard: { methods: ['GET'], path: '/card' },
};

export const PATH_FIELD = /\{(\w+)\}/g;

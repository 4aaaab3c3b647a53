/** What a call's span says about its request and result, under the names that the official Go SDK uses. */
import type { Attributes } from '@opentelemetry/api';
import { parseUrl } from '../support/urls.ts';
import type { Operation } from './service.ts';
import type { SendMessageRequest, StreamResponse, Task } from './types.ts';

type AnyRequest = Partial<SendMessageRequest> & {
  tenant?: string;
  id?: string;
  taskId?: string;
  contextId?: string;
};

export function requestAttributes(operation: Operation, request: object): Attributes {
  const { message, configuration, tenant, id, taskId, contextId } = request as AnyRequest;
  return {
    'a2a.method.name': operation,
    'a2a.tenant': tenant,
    'a2a.message.id': message?.messageId,
    'a2a.message.reference_task_ids': message?.referenceTaskIds,
    'a2a.operation.return_immediately':
      (operation === 'SendMessage' && configuration?.returnImmediately) || undefined,
    'a2a.task.id': message ? message.taskId : (taskId ?? id),
    'gen_ai.conversation.id': message?.contextId ?? contextId,
  };
}

/** Takes a result, or one event of a stream. */
export function resultAttributes(result: object): Attributes {
  const { task, message, statusUpdate } = (
    'status' in result ? { task: result as Task } : result
  ) as StreamResponse;
  return {
    'a2a.task.id': task?.id ?? statusUpdate?.taskId,
    'a2a.task.state': (task ?? statusUpdate)?.status.state,
    'gen_ai.conversation.id': (task ?? message ?? statusUpdate)?.contextId,
  };
}

export function agentAttributes(card: { name?: string; description?: string; version?: string }): Attributes {
  return {
    'gen_ai.agent.name': card.name,
    'gen_ai.agent.description': card.description,
    'gen_ai.agent.version': card.version,
  };
}

/** `url` is an interface's, so for gRPC it may be a bare `host:port`. */
export function addressAttributes(url: string): Attributes {
  const address = parseUrl(url.includes('://') ? url : `https://${url}`);
  return {
    'server.address': address?.hostname.replace(/^\[|\]$/g, ''),
    'server.port': address && Number(address.port || (address.protocol === 'http:' ? 80 : 443)),
  };
}

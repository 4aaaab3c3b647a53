import { type AgentCard, SendMessageRequest, StreamResponse, Task } from '@a2a-js/sdk';
import {
  type AgentExecutor,
  DefaultExecutionEventBus,
  RequestContext,
  ServerCallContext,
} from '@a2a-js/sdk/server';
import { defineAgent } from '../../agent/define-agent.ts';
import type { Executor, ExecutorRequest } from '../../agent/executor-types.ts';
import type { AgentDefinition } from '../../agent/types.ts';

/** `fromJSON` shares metadata and data with its input, which the executor is free to change. */
function contextOf(taskId: string, given: ExecutorRequest): RequestContext {
  const { request, caller, tenant, extensions, task, referenceTasks } = structuredClone(given);
  const call = new ServerCallContext({
    user: { ...caller, isAuthenticated: caller.scheme !== 'none', userName: caller.id },
    tenant,
    requestedExtensions: [...extensions],
    requestedVersion: '1.0',
  });
  return new RequestContext(
    SendMessageRequest.fromJSON({ ...request, tenant }),
    taskId,
    request.message.contextId as string,
    call,
    task && Task.fromJSON(task),
    request.message.referenceTaskIds?.length
      ? referenceTasks.map((other) => Task.fromJSON(other))
      : undefined,
  );
}

function adapt(executor: AgentExecutor): Executor {
  return (taskId, publish) => {
    const bus = new DefaultExecutionEventBus();
    bus.on('event', ({ kind, data }) =>
      publish(() => StreamResponse.toJSON({ payload: { $case: kind, value: data } } as StreamResponse)),
    );
    return {
      execute: async (request) => executor.execute(contextOf(taskId, request), bus),
      cancel: async () => executor.cancelTask(taskId, bus),
    };
  };
}

/** Cards often list words such as `text` or `task-status` where media types belong. */
function mediaTypesIn(modes: string[] = []): string[] | undefined {
  const types = modes
    .map((mode) => (mode === 'text' ? 'text/plain' : mode))
    .filter((mode) => mode.includes('/'));
  return types.length > 0 ? types : undefined;
}

/**
 * An agent that runs an executor of `@a2a-js/sdk` 1.x. The card's addresses, capabilities and security are the
 * server's.
 *
 * @example
 * await serve(fromExecutor(executor, { name: 'Flight desk', description: 'Books flights.', version: '1' }));
 */
export function fromExecutor(
  executor: AgentExecutor,
  card: Pick<AgentCard, 'name' | 'description' | 'version'> & Partial<AgentCard>,
): AgentDefinition {
  if (typeof executor?.execute !== 'function')
    throw new TypeError('fromExecutor takes an AgentExecutor, with an execute method, as its first argument');
  if (typeof card !== 'object' || card === null)
    throw new TypeError("fromExecutor takes the agent's card as its second argument");
  const definition = {
    name: card.name,
    description: card.description || card.name,
    version: card.version,
    provider: card.provider?.organization && card.provider.url ? card.provider : undefined,
    documentationUrl: card.documentationUrl || undefined,
    iconUrl: card.iconUrl || undefined,
    inputModes: mediaTypesIn(card.defaultInputModes),
    outputModes: mediaTypesIn(card.defaultOutputModes),
    extensions: card.capabilities?.extensions?.map(({ uri, description, required, params }) => ({
      uri,
      description,
      required,
      params,
    })),
    skills: card.skills?.map(({ id, name, description, tags, examples, inputModes, outputModes }) => ({
      id,
      name: name || id,
      description: description || name || id,
      tags,
      examples: examples?.length ? examples : undefined,
      inputModes: mediaTypesIn(inputModes),
      outputModes: mediaTypesIn(outputModes),
    })),
    executor: adapt(executor),
  };
  return defineAgent(definition);
}

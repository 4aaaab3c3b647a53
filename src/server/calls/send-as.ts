import * as z from 'zod';
import { checkedAsIs } from '../../agent/outputs.ts';
import type { MessageInput, SendOptions } from '../../client/options.ts';
import { sendRequest } from '../../client/send-request.ts';
import { quote } from '../../protocol/errors.ts';
import { wholeTask } from '../../protocol/large-task.ts';
import type { SendMessageResponse } from '../../protocol/types.ts';
import { CURRENT_VERSION } from '../../protocol/version-names.ts';
import { inOwnContext } from '../../support/async-context.ts';
import { throughJson } from '../../support/json.ts';
import type { NamedCaller } from '../access/named-caller.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import type { ServerServices } from '../services/services.ts';
import { Call } from './call.ts';

export interface SendAsOptions extends SendOptions {
  /** Who the task belongs to: a caller, or its id if the configuration tells the rest. */
  as: NamedCaller | string;
  /** The agent's key under `agents`. By default, the agent at the root, or the only one. */
  agent?: string;
  /** The tenant that the task runs in. */
  tenant?: string;
}

const callerSchema = z.object({
  id: z.string().min(1),
  scheme: z.string().optional(),
  issuer: z.string().optional(),
  scopes: z.array(z.string()).optional(),
  claims: z.record(z.string(), z.unknown()).optional(),
});

function chooseEndpoint({ endpoints }: ServerServices, name: string | undefined): Endpoint {
  const all = [...endpoints.values()];
  const found =
    name === undefined
      ? (endpoints.get('') ?? (all[1] ? undefined : all[0]))
      : all.find((one) => one.name === name);
  if (found) return found;
  throw new TypeError(`The option agent must be one of ${all.map((one) => quote(one.name)).join(', ')}`);
}

/** A send that the application makes for a caller. It is authorized, limited and logged like any other. */
export async function sendAs(
  services: ServerServices,
  input: MessageInput,
  { as, agent, tenant, ...options }: SendAsOptions,
): Promise<SendMessageResponse> {
  const named = checkedAsIs(callerSchema, typeof as === 'string' ? { id: as } : as, 'option "as"');
  const caller = services.access.completeCaller(named);
  const endpoint = chooseEndpoint(services, agent);
  const request = throughJson({ ...sendRequest(input, options), tenant });
  const { signal = new AbortController().signal } = options;
  const required = endpoint.profile.extensions.flatMap(({ uri, required }) => (required ? uri : []));
  const transport = {
    version: CURRENT_VERSION,
    replyHeaders: { 'a2a-version': CURRENT_VERSION },
    serverUrl: (await services.ownUrl) ?? '',
    signal,
    loadTask: wholeTask,
    header: (name: string) => (name === 'a2a-extensions' ? required.join() : undefined),
    get disconnected() {
      return signal.aborted;
    },
  };
  const call = new Call(services, 'application', transport, endpoint);
  call.caller = caller;
  try {
    const admitted = await call.admit('SendMessage', request);
    // The sender may be another task's code.
    const result = await inOwnContext(() => call.unary('SendMessage', admitted));
    call.finish();
    // The task's readers share its objects.
    return structuredClone(result) as SendMessageResponse;
  } catch (error) {
    const failure = call.fail(error);
    throw signal.aborted ? signal.reason : failure;
  }
}

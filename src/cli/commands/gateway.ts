import { remoteAgent } from '../../server/agents/served-agents.ts';
import { readOptions } from '../../server/options/options.ts';
import { upstreamSchema } from '../../server/options/upstream.ts';
import { hash } from '../../support/hash.ts';
import { BINDING_OF_FLAG, type ConnectionFlags } from '../connection-flags.ts';
import { runServer, type ServerFlags } from '../run-server.ts';

type GatewayFlags = ServerFlags &
  Pick<ConnectionFlags, 'bearer' | 'apiKey' | 'trustedKeys' | 'transport' | 'a2aVersion'> & {
    forwardIdentity?: boolean;
    join?: boolean;
    id?: string;
  };

/** What rules and logs call the agent. */
const NAME = 'upstream';

/** Two gateways that share a store are replicas only if they have the same upstream. */
const idFor = (url: string) => `${NAME}-${hash('sha256', new URL(url).href).slice(0, 8)}`;

export function gatewayCommand(url: string, flags: GatewayFlags): Promise<void> {
  const { bearer, apiKey, trustedKeys, transport, a2aVersion, forwardIdentity, join, id, ...serving } = flags;
  const entry = {
    url,
    bearer,
    apiKey,
    forwardIdentity,
    join,
    trustedKeys,
    versions: a2aVersion,
    bindings: transport && BINDING_OF_FLAG[transport],
  };
  return runServer(
    async () => ({
      ...(await remoteAgent(NAME, readOptions(upstreamSchema, entry, NAME), '')),
      id: id ?? idFor(url),
    }),
    serving,
  );
}

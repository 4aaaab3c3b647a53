import { readOptions } from '../../server/options/options.ts';
import { upstreamSchema } from '../../server/options/upstream.ts';
import { remoteAgent } from '../../server/served-agents.ts';
import { BINDINGS, type ConnectionFlags } from '../connection-flags.ts';
import { runServer, type ServerFlags } from '../run-server.ts';

type GatewayFlags = ServerFlags &
  Pick<ConnectionFlags, 'bearer' | 'apiKey' | 'trustKeys' | 'transport' | 'a2aVersion'> & {
    forwardIdentity?: boolean;
  };

/** Stored tasks belong to this id, so they outlast a change of the upstream's address. */
const ROOT_ID = 'upstream';

export function gatewayCommand(url: string, flags: GatewayFlags): Promise<void> {
  const { bearer, apiKey, trustKeys, transport, a2aVersion, forwardIdentity, ...serving } = flags;
  const entry = {
    url,
    bearer,
    apiKey,
    forwardIdentity,
    trustedKeys: trustKeys,
    versions: a2aVersion,
    bindings: transport && BINDINGS[transport],
  };
  return runServer(() => remoteAgent(ROOT_ID, readOptions(upstreamSchema, entry, 'upstream'), ''), serving);
}

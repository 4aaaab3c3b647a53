import { remoteAgent } from '../../src/server/agents/served-agents.ts';
import { readOptions } from '../../src/server/options/options.ts';
import { upstreamSchema } from '../../src/server/options/upstream.ts';
import { callsOn, INTERFACES } from './calls.ts';
import { start } from './servers.ts';

/** A gateway with one upstream at its root, as `tasuki gateway` has. It lasts as long as the test. */
export async function startRootGateway(entry, options) {
  return start(await remoteAgent('upstream', readOptions(upstreamSchema, entry), ''), options);
}

export async function callsThrough({ url }, entry, options) {
  const gateway = await startRootGateway({ url, ...entry }, options);
  return { gateway, ...(await callsOn(gateway, INTERFACES[0])) };
}

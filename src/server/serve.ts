import type { AgentDefinition } from '../agent/types.ts';
import { type AgentServer, listen } from './listen.ts';
import { readOptions, type ServeOptions, serveSchema } from './options/options.ts';
import { resolveAgents } from './served-agents.ts';
import { ServerServices } from './services.ts';

/** Serves an agent on its own port. It may be `undefined` if `options.agents` has others. */
export async function serve(
  definition: AgentDefinition | undefined,
  options: ServeOptions = {},
): Promise<AgentServer> {
  const settings = readOptions(serveSchema, options);
  return listen(
    await ServerServices.open(settings, await resolveAgents(definition, settings.agents)),
    settings,
  );
}

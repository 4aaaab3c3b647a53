import { loadAgent } from '../../server/agents/load-agent.ts';
import { MODULES, runServer, type ServerFlags } from '../run-server.ts';

export function serveCommand(file: string | undefined, flags: ServerFlags): Promise<void> {
  return runServer(async () => (file === undefined ? undefined : loadAgent(file, MODULES)), flags);
}

import { loadRules } from '../auth/rules/load.ts';
import * as client from '../client/index.ts';
import * as tasuki from '../index.ts';
import { resolveAgents } from '../server/agents/served-agents.ts';
import { readConfigFile } from '../server/options/config-file.ts';
import { readOptions, serveSchema } from '../server/options/options.ts';
import { listen } from '../server/serve.ts';
import { ServerServices } from '../server/services/services.ts';
import { asUsage, EXIT, reportFailure } from './exit.ts';
import { print, shellWord } from './output.ts';
import { reloadOnChange } from './reload-on-change.ts';
import { tuneV8ForLoad } from './tune-v8.ts';

export interface ServerFlags {
  config?: string;
  port?: string;
  host?: string;
  store?: string;
}

/** An agent's imports of `tasuki` get this copy, so that it runs from any folder. */
export const MODULES = { tasuki, 'tasuki/client': client };

type Root = Parameters<typeof resolveAgents>[0];

/** Standard output may be collected as a log, so a token that has a file is shown only when it is made. */
function describeToken({ generatedToken, access }: ServerServices): { line: string; flag: string } {
  if (!generatedToken) return { line: '', flag: access.authenticator.enabled ? ' --bearer <token>' : '' };
  const { token, file, isNew } = generatedToken;
  const line = isNew
    ? `Bearer token: ${token}${file ? ` (kept in ${file})` : ''}\n`
    : `The bearer token is in ${file ?? 'the table tasuki_settings'}\n`;
  return { line, flag: ` --bearer ${file ? `"$(cat ${shellWord(file)})"` : isNew ? token : '<token>'}` };
}

/** Serves until the process is told to stop. `loadRoot` gives the agent at the root, if there is one. */
export async function runServer(
  loadRoot: () => Promise<Root>,
  { config, ...flags }: ServerFlags,
): Promise<void> {
  const { fromFile, settings, agents } = await asUsage(async () => {
    const fromFile = config === undefined ? {} : readConfigFile(config);
    const settings = readOptions(serveSchema, { ...fromFile, ...flags });
    await loadRules(settings.rules);
    const root = await loadRoot();
    if (!root && !settings.agents) throw new Error('Name the file of the agent: tasuki serve agent.ts');
    return { fromFile, settings, agents: await resolveAgents(root, settings.agents, MODULES) };
  });
  const services = await ServerServices.open(settings, agents);
  const server = await listen(services, settings);
  void tuneV8ForLoad();
  if (config !== undefined) reloadOnChange(config, fromFile, server, services.log);

  // An unhandled rejection in one agent must not end every other task.
  process.on('unhandledRejection', (err) =>
    services.log.error({ err }, 'a promise was rejected and nothing handled it'),
  );
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    // Timers that the agent left behind would keep the process alive. A second signal ends it at once.
    process.once(signal, () =>
      server
        .close()
        .then(() => EXIT.ok, reportFailure)
        .then(process.exit),
    );
  }

  const { line, flag } = describeToken(services);
  for (const served of agents) {
    const name =
      'agent' in served ? served.agent.name : `The gateway to ${new URL(served.upstream.url).origin}`;
    print(`${name} is listening at ${server.url}${served.path}\n`);
  }
  if (services.settings.console) print(`Console: ${server.url}/console\n`);
  if (services.settings.mcp) print(`MCP: ${server.url}/mcp\n`);
  print(`${line}Try: npx tasuki send ${server.url}${agents[0]?.path} "Hello"${flag}\n`);
}

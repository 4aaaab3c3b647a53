import * as client from '../../client/index.ts';
import * as tasuki from '../../index.ts';
import { Core } from '../../server/core.ts';
import { listen } from '../../server/listen.ts';
import { loadAgent } from '../../server/load-agent.ts';
import { readConfigFile } from '../../server/options/config-file.ts';
import { readOptions, serveSchema } from '../../server/options/options.ts';
import { resolveAgents } from '../../server/served-agents.ts';
import { asUsage, EXIT, reportFailure } from '../exit.ts';
import { print, shellWord } from '../output.ts';

interface ServeFlags {
  config?: string;
  port?: string;
  host?: string;
  store?: string;
}

/** An agent's imports of `tasuki` get this copy, so that it runs from any folder. */
const MODULES = { tasuki, 'tasuki/client': client };

async function readInputs(file: string | undefined, { config, ...flags }: ServeFlags) {
  const settings = readOptions(serveSchema, {
    ...(config === undefined ? {} : readConfigFile(config)),
    ...flags,
  });
  if (file === undefined && !settings.agents)
    throw new Error('Name the file of the agent: tasuki serve agent.ts');
  const root = file === undefined ? undefined : await loadAgent(file, MODULES);
  return { settings, agents: await resolveAgents(root, settings.agents, MODULES) };
}

/** Standard output may be collected as a log, so a token that has a file is shown only when it is made. */
function describeToken({ generatedToken }: Core): { line: string; flag: string } {
  if (!generatedToken) return { line: '', flag: '' };
  const { token, file, isNew } = generatedToken;
  const line = isNew
    ? `Bearer token: ${token}${file ? ` (kept in ${file})` : ''}\n`
    : `The bearer token is in ${file ?? 'the table tasuki_settings'}\n`;
  return { line, flag: ` --bearer ${file ? `"$(cat ${shellWord(file)})"` : isNew ? token : '<token>'}` };
}

export async function serveCommand(file: string | undefined, flags: ServeFlags): Promise<void> {
  const { settings, agents } = await asUsage(() => readInputs(file, flags));
  const core = await Core.open(settings, agents);
  const server = await listen(core, settings);

  // One agent's forgotten promise must not take every other task down with it.
  process.on('unhandledRejection', (err) =>
    core.log.error({ err }, 'a promise was rejected and nothing handled it'),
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

  const { line, flag } = describeToken(core);
  for (const { agent, path } of agents) print(`${agent.name} is listening at ${server.url}${path}\n`);
  print(`${line}Try: npx tasuki send ${server.url}${agents[0]?.path} "Hello"${flag}\n`);
}

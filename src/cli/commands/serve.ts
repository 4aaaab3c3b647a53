import { messageOf } from '../../protocol/errors.ts';
import { readConfigFile } from '../../server/config-file.ts';
import { Core } from '../../server/core.ts';
import { readOptions, serveSchema } from '../../server/options.ts';
import { listen } from '../../server/serve.ts';
import { EXIT, reportFailure, UsageError } from '../exit.ts';
import { loadAgent } from '../load-agent.ts';
import { print, shellWord } from '../output.ts';

interface ServeFlags {
  config?: string;
  port?: string;
  host?: string;
  store?: string;
}

function settingsFrom({ config, ...flags }: ServeFlags) {
  try {
    return readOptions(serveSchema, { ...(config === undefined ? {} : readConfigFile(config)), ...flags });
  } catch (cause) {
    throw new UsageError(messageOf(cause), { cause });
  }
}

/** Standard output may be collected as a log, so a token that has a file is shown only when it is made. */
function describeToken({ generatedToken }: Core): { line: string; flag: string } {
  if (!generatedToken) return { line: '', flag: '' };
  const { token, file, isNew } = generatedToken;
  const line = isNew
    ? `Bearer token: ${token}${file ? ` (kept in ${file})` : ''}\n`
    : `The bearer token is in ${file}\n`;
  return { line, flag: ` --bearer ${file ? `"$(cat ${shellWord(file)})"` : token}` };
}

export async function serveCommand(file: string | undefined, flags: ServeFlags): Promise<void> {
  const { host, port, ...settings } = settingsFrom(flags);
  if (file === undefined) throw new UsageError('Name the file of the agent: tasuki serve agent.ts');
  const agent = await loadAgent(file);
  const core = await Core.open(settings);
  const server = await listen(core, agent, host, port);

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
  print(
    `${agent.name} is listening at ${server.url}\n${line}Try: npx tasuki send ${server.url} "Hello"${flag}\n`,
  );
}

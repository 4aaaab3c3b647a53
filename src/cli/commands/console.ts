import { spawn } from 'node:child_process';
import { openLocalConsole } from '../../console/local/local-console.ts';
import { connectOptions } from '../connect-options.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { print, printJson, remark } from '../output.ts';

interface ConsoleFlags extends ConnectionFlags {
  port?: number;
  open: boolean;
}

const OPENERS: Partial<Record<NodeJS.Platform, [string, ...string[]]>> = {
  darwin: ['open'],
  win32: ['cmd', '/c', 'start', ''],
};

function openBrowser(link: string): void {
  const [command, ...args] = OPENERS[process.platform] ?? ['xdg-open'];
  spawn(command, [...args, link], { stdio: 'ignore', detached: true })
    .on('error', () => remark('No browser could be started. Open the link yourself.'))
    .unref();
}

/** Serves until the process is told to stop. */
export async function consoleCommand(url: string, flags: ConsoleFlags): Promise<void> {
  const { name, link, oneUseLink } = await openLocalConsole(
    url,
    await connectOptions(flags, url),
    flags.port ?? 0,
  );
  if (flags.output === 'json') printJson({ url: link }, 'line');
  else print(`The console for ${name} is at ${link}\n`);
  remark('Whoever has this link on this machine can call the agent as you. Ctrl+C stops it.');
  if (flags.open && process.stdout.isTTY) openBrowser(oneUseLink);
}

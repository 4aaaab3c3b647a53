import { type Command, InvalidArgumentError } from 'commander';
import { agentCommand } from '../connection-flags.ts';

function portNumber(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError('Expected a port from 0 to 65535.');
}

export function addConsoleCommand(program: Command): void {
  agentCommand(program, 'console', 'open the web console on any agent')
    .option('--port <number>', 'the port on this machine (default: a free one)', portNumber)
    .option('--no-open', 'print the link, and start no browser')
    .action(async (url, flags) => (await import('../commands/console.ts')).consoleCommand(url, flags));
}

import { type Command, InvalidArgumentError } from 'commander';
import { collect, withConnectionFlags } from '../connection-flags.ts';

function waitSeconds(text: string): number {
  const value = /^\d+(\.\d+)?s?$/.test(text) ? Number.parseFloat(text) : Number.NaN;
  if (value <= 3600) return value;
  throw new InvalidArgumentError('Expected a number of seconds from 0 to 3600.');
}

export function addMcpCommand(program: Command): void {
  const command = program
    .command('mcp')
    .description('offer agents as MCP tools, over standard input and output')
    .argument('[url...]', "each agent's address, or its card's")
    .option('--wait <seconds>', 'how long a call waits for a task before it gives a handle', waitSeconds, 30)
    .option(
      '--allow-host <host>',
      'a host on which the model may discover agents, such as *.example.com; may be repeated',
      collect,
    );
  withConnectionFlags(command).action(async (urls, flags) =>
    (await import('../commands/mcp.ts')).mcpCommand(urls, flags),
  );
  for (const option of command.options) {
    if (option.long === '--output') option.hideHelp();
    if (option.long === '--timeout') option.description = 'give up on an agent that is silent for this long';
  }
}

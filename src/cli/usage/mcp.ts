import { type Command, InvalidArgumentError } from 'commander';
import { collect, seconds, withConnectionFlags } from '../connection-flags.ts';

function waitSeconds(text: string): number {
  const value = /^0s?$/.test(text) ? 0 : seconds(text);
  if (value <= 3600) return value;
  throw new InvalidArgumentError('Expected at most 1h.');
}

export function addMcpCommand(program: Command): void {
  const command = program
    .command('mcp')
    .description('offer agents as MCP tools, over standard input and output')
    .argument('[url...]', "each agent's address, or its card's")
    .option('--wait <time>', 'how long a call waits for a task before it gives a handle', waitSeconds, 30)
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

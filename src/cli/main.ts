#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { PACKAGE_VERSION } from '../support/product.ts';
import { EXIT, reportFailure } from './exit.ts';
import { addCardCommands } from './usage/card.ts';
import { addCheckCommand } from './usage/check.ts';
import { addConsoleCommand } from './usage/console.ts';
import { addMcpCommand } from './usage/mcp.ts';
import { addMessageCommands } from './usage/messages.ts';
import { addOperatorCommands } from './usage/operate.ts';
import { addPushCommands } from './usage/push.ts';
import { addServingCommands } from './usage/serve.ts';
import { addStoreCommands } from './usage/store.ts';
import { addTaskCommands } from './usage/tasks.ts';

// Each command is loaded only when it runs, so that --help is quick.
const program = new Command('tasuki')
  .description('Serve and call Agent2Agent (A2A) agents.')
  .version(PACKAGE_VERSION, '-v, --version')
  .showHelpAfterError('Add --help for the usage.')
  .exitOverride();

addServingCommands(program);
addMessageCommands(program);
addTaskCommands(program);
addCardCommands(program);
addPushCommands(program);
addOperatorCommands(program);
addCheckCommand(program);
addConsoleCommand(program);
addMcpCommand(program);
addStoreCommands(program);

// A reader such as `head` may stop early.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? EXIT.ok : reportFailure(error)),
);
// The command continues if standard error is closed.
process.stderr.on('error', () => {});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  else process.exitCode = reportFailure(error);
}

#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import { collect, withConnectionFlags } from './connection-flags.ts';
import { EXIT, reportFailure } from './exit.ts';

const { version } = createRequire(import.meta.url)('../../package.json');

// Each command is loaded only when it runs, so that --help is quick.
const program = new Command('tasuki')
  .description('Serve and call Agent2Agent (A2A) agents.')
  .version(version)
  .showHelpAfterError('Add --help for the usage.')
  .exitOverride();

program
  .command('serve')
  .description('serve an agent')
  .argument('[agent-file]', 'a .ts, .js or .mjs file whose default export is the agent')
  .option('--config <file>', 'a YAML or JSON file of options')
  .option('--port <number>', 'the port, or 0 for a free one (default: 4100)')
  .option('--host <host>', 'the address to listen on (default: 127.0.0.1)')
  .option('--store <store>', 'a SQLite file, a postgres:// URL, or :memory: (default: .tasuki/tasuki.db)')
  .action(async (file, flags) => (await import('./commands/serve.ts')).serveCommand(file, flags));

withConnectionFlags(program.command('send'))
  .description('send a message, and wait until the task is finished or asks a question')
  .argument('<url>', "the agent's address, or its card's")
  .argument('<text>', 'the message, or - to read it from standard input')
  .option('--task-id <id>', 'answer this task')
  .option('--context-id <id>', 'go on with this conversation')
  .option('--skill <id>', 'ask for this skill')
  .option('--stream', 'show progress and chunks as they come')
  .action(async (url, text, flags) => (await import('./commands/send.ts')).sendCommand(url, text, flags));

const card = program.command('card').description('work with agent cards');

withConnectionFlags(card.command('get'))
  .description("show an agent's card")
  .argument('<url>', "the agent's address, or its card's")
  .option('--extended', 'show the extended card, which needs credentials')
  .action(async (url, flags) => (await import('./commands/card-get.ts')).cardGetCommand(url, flags));

card
  .command('keygen')
  .description('make a signing key, and print its public key set')
  .argument('<key-file>', 'where to keep the private key')
  .addOption(
    new Option('--alg <algorithm>', 'the algorithm')
      .choices(['ES256', 'ES384', 'EdDSA', 'RS256'])
      .default('ES256'),
  )
  .option('--kid <id>', "the key's id (default: its thumbprint)")
  .action(async (file, flags) => (await import('./commands/card-keygen.ts')).cardKeygenCommand(file, flags));

card
  .command('sign')
  .description('print a card with new signatures')
  .argument('<card-file>', 'the card, as JSON')
  .requiredOption('--key <file>', 'a private key; may be repeated', collect)
  .option('--jku <url>', 'where the public keys are published')
  .action(async (file, flags) => (await import('./commands/card-sign.ts')).cardSignCommand(file, flags));

withConnectionFlags(card.command('verify'))
  .description('check that a key in --trust-keys has signed a card')
  .argument('<card>', "a file, or the agent's address")
  .action(async (target, flags) =>
    (await import('./commands/card-verify.ts')).cardVerifyCommand(target, flags),
  );

const store = program.command('store').description('look after a store');
const storeFlag = new Option('--store <store>', 'the store').default('.tasuki/tasuki.db');

store
  .command('backup')
  .description('copy a SQLite store to a new file')
  .argument('<file>', 'the backup')
  .addOption(storeFlag)
  .action(async (file, flags) => (await import('./commands/store.ts')).backupCommand(file, flags));

store
  .command('copy')
  .description('copy a SQLite store into an empty PostgreSQL one; stop its server first')
  .argument('<from>', 'a SQLite file')
  .argument('<to>', 'a postgres:// URL')
  .action(async (from, to) => (await import('./commands/store.ts')).copyCommand(from, to));

store
  .command('erase')
  .description('delete every task of one caller')
  .argument('<caller-id>', "the caller's id")
  .addOption(
    new Option('--scheme <scheme>', 'how it authenticates')
      .choices(['token', 'apiKey', 'basic', 'jwt', 'mtls', 'custom', 'none'])
      .makeOptionMandatory(),
  )
  .option('--issuer <issuer>', 'who vouches for it, for jwt and mtls')
  .addOption(storeFlag)
  .action(async (id, flags) => (await import('./commands/store.ts')).eraseCommand(id, flags));

// A reader such as `head` may stop early.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? EXIT.ok : reportFailure(error)),
);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  else process.exitCode = reportFailure(error);
}

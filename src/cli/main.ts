#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import { VERSIONS } from '../protocol/version.ts';
import { BINDINGS, collect, outputOption, withConnectionFlags } from './connection-flags.ts';
import { EXIT, reportFailure } from './exit.ts';
import { addCheckCommand } from './usage/check.ts';

const { version } = createRequire(import.meta.url)('../../package.json');

// Each command is loaded only when it runs, so that --help is quick.
const program = new Command('tasuki')
  .description('Serve and call Agent2Agent (A2A) agents.')
  .version(version)
  .showHelpAfterError('Add --help for the usage.')
  .exitOverride();

function withServerFlags(command: Command): Command {
  return command
    .option('--config <file>', 'a YAML or JSON file of options; it is reloaded when it changes')
    .option('--port <number>', 'the port, or 0 for a free one (default: 4100)')
    .option('--host <host>', 'the address to listen on (default: 127.0.0.1)')
    .option('--store <store>', 'a SQLite file, a postgres:// URL, or :memory: (default: .tasuki/tasuki.db)');
}

withServerFlags(program.command('serve'))
  .description('serve an agent')
  .argument('[agent-file]', 'a .ts, .js or .mjs file whose default export is the agent')
  .action(async (file, flags) => (await import('./commands/serve.ts')).serveCommand(file, flags));

withServerFlags(program.command('gateway'))
  .description('serve a remote agent with authentication, rules, durability and push')
  .argument('<url>', "the upstream agent's address, or its card's")
  .addOption(
    new Option('--bearer <token>', "the gateway's token at the upstream").env('TASUKI_UPSTREAM_BEARER'),
  )
  .addOption(
    new Option('--api-key <key>', "the gateway's API key at the upstream").env('TASUKI_UPSTREAM_API_KEY'),
  )
  .option(
    '--trust-keys <file-or-url>',
    "a JWK or key set, one of whose keys must have signed the upstream's card",
  )
  .addOption(
    new Option('--transport <binding>', 'the binding to call the upstream by').choices(Object.keys(BINDINGS)),
  )
  .addOption(new Option('--a2a-version <version>', 'the version to call the upstream in').choices(VERSIONS))
  .option('--forward-identity', 'name the caller to the upstream in X-Forwarded-User')
  .action(async (url, flags) => (await import('./commands/gateway.ts')).gatewayCommand(url, flags));

program
  .command('rules')
  .description('work with authorization rules')
  .command('test')
  .description('explain whether the rules allow a call; exits with 1 if they do not')
  .argument('[agent-file]', 'the agent at the root, if the call is to that')
  .requiredOption('--config <file>', 'the file with the rules')
  .requiredOption('--caller <id>', "the caller's id")
  .option('--scheme <scheme>', 'how it authenticates (default: as the file lists it, or jwt)')
  .option('--issuer <issuer>', 'who vouches for it')
  .option('--scope <scope>', 'a scope that it has; may be repeated (default: those in the file)', collect)
  .option('--claims <json>', "its token's claims")
  .option('--agent <name>', 'the agent (default: the only one)')
  .option('--method <name>', 'the method, by its name in A2A 1.0', 'SendMessage')
  .option('--skill <id>', 'the skill that the message names, or that the task has')
  .option('--tenant <name>', 'the tenant')
  .addOption(new Option('--a2a-version <version>', "the caller's version").choices(VERSIONS).default('1.0'))
  .option('--metadata <json>', "the message's metadata")
  .addOption(outputOption())
  .action(async (file, flags) => (await import('./commands/rules-test.ts')).rulesTestCommand(file, flags));

withConnectionFlags(program.command('send'))
  .description('send a message, and wait until the task is finished or asks a question')
  .argument('<url>', "the agent's address, or its card's")
  .argument('<text>', 'the message, or - to read it from standard input')
  .option('--task-id <id>', 'answer this task')
  .option('--context-id <id>', 'go on with this conversation')
  .option('--skill <id>', 'ask for this skill')
  .option('--stream', 'show progress and chunks as they come')
  .action(async (url, text, flags) => (await import('./commands/send.ts')).sendCommand(url, text, flags));

addCheckCommand(program);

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

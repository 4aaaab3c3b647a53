import { type Command, Option } from 'commander';
import { outputOption } from '../connection-flags.ts';

export function addStoreCommands(program: Command): void {
  const store = program.command('store').description('look after a store');
  const storeFlag = new Option(
    '--store <store>',
    'the store; by default that of --config, or .tasuki/tasuki.db',
  );
  const configFlag = new Option('--config <file>', "the server's configuration");

  program
    .command('usage')
    .description('total the model tokens in a store, by caller, agent and model')
    .option('--caller <id>', 'only this caller')
    .option('--agent <id>', 'only this agent')
    .option('--since <time>', 'an ISO 8601 time, or how long ago, such as 30d')
    .option('--until <time>', 'the same, for the end')
    .addOption(storeFlag)
    .addOption(configFlag)
    .addOption(outputOption())
    .action(async (flags) => (await import('../commands/store-usage.ts')).usageCommand(flags));

  store
    .command('backup')
    .description('copy a SQLite store to a new file, and its files to a folder beside that')
    .argument('<file>', 'the backup')
    .addOption(storeFlag)
    .addOption(configFlag)
    .action(async (file, flags) => (await import('../commands/store.ts')).backupCommand(file, flags));

  store
    .command('copy')
    .description('copy a SQLite store into an empty PostgreSQL one; stop its server first')
    .argument('<from>', 'a SQLite file')
    .argument('<to>', 'a postgres:// URL')
    .option('--config <file>', "the new server's configuration, which says where files go")
    .action(async (from, to, flags) => (await import('../commands/store.ts')).copyCommand(from, to, flags));

  store
    .command('erase')
    .description('delete every task and file of one caller')
    .argument('<caller-id>', "the caller's id")
    .addOption(
      new Option('--scheme <scheme>', 'how it authenticates')
        .choices(['token', 'apiKey', 'basic', 'jwt', 'mtls', 'custom', 'none'])
        .makeOptionMandatory(),
    )
    .option('--issuer <issuer>', 'who vouches for it, for jwt and mtls')
    .addOption(storeFlag)
    .addOption(configFlag)
    .action(async (id, flags) => (await import('../commands/store.ts')).eraseCommand(id, flags));
}

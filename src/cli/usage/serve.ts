import { type Command, Option } from 'commander';
import { CURRENT_VERSION, STABLE_VERSIONS, VERSIONS } from '../../protocol/version-names.ts';
import { BINDING_OF_FLAG, choice, collect, outputOption, secret } from '../connection-flags.ts';
import { tuneV8ForStart } from '../tune-v8.ts';

function withServerFlags(command: Command): Command {
  return command
    .option('--config <file>', 'a YAML or JSON file of options; it is reloaded when it changes')
    .option('--port <number>', 'the port, or 0 for a free one (default: 4100)')
    .option('--host <host>', 'the address to listen on (default: 127.0.0.1)')
    .option('--store <store>', 'a SQLite file, a postgres:// URL, or :memory: (default: .tasuki/tasuki.db)');
}

export function addServingCommands(program: Command): void {
  program
    .command('init')
    .description('make a project with an agent and its test')
    .argument('[folder]', 'a folder that has none of its files yet', '.')
    .addOption(
      new Option('--template <name>', 'the framework for a model-driven agent')
        .choices(['basic', 'ai', 'langgraph', 'openai-agents'])
        .default('basic'),
    )
    .action(async (folder, { template }) =>
      (await import('../commands/init.ts')).initCommand(folder, template),
    );

  withServerFlags(program.command('serve'))
    .description('serve an agent')
    .argument('[agent-file]', 'a .ts, .js or .mjs file whose default export is the agent')
    .option('--watch', 'start again whenever a file beside the agent changes')
    .hook('preAction', tuneV8ForStart)
    .action(async (file, { watch, ...flags }) =>
      watch
        ? (await import('../commands/serve-watch.ts')).watchCommand(file, flags)
        : (await import('../commands/serve.ts')).serveCommand(file, flags),
    );

  program
    .command('replay')
    .description(
      "try an agent's code against the store's unfinished tasks; exits with 1 if it does not fit one",
    )
    .argument('[agent-file]', 'the agent at the root')
    .option('--config <file>', "the server's configuration")
    .option('--store <store>', 'the store; by default that of --config, or .tasuki/tasuki.db')
    .option('--ignore-other-agents', 'pass over the tasks of agents that are not given, for a shared store')
    .addOption(outputOption())
    .action(async (file, flags) => (await import('../commands/replay.ts')).replayCommand(file, flags));

  withServerFlags(program.command('gateway'))
    .description('serve a remote agent with authentication, rules, durability and push')
    .argument('<url>', "the upstream agent's address, or its card's")
    .addOption(secret('--bearer <token>', "the gateway's token at the upstream", 'TASUKI_UPSTREAM_BEARER'))
    .addOption(secret('--api-key <key>', "the gateway's API key at the upstream", 'TASUKI_UPSTREAM_API_KEY'))
    .option(
      '--trusted-keys <file-or-url>',
      "a JWK or key set, one of whose keys must have signed the upstream's card",
    )
    .addOption(
      choice('--transport <binding>', 'the binding to call the upstream by', Object.keys(BINDING_OF_FLAG)),
    )
    .addOption(choice('--a2a-version <version>', 'the version to call the upstream in', STABLE_VERSIONS))
    .option(
      '--id <id>',
      "what stored tasks belong to, if the upstream's address may change (default: from the address)",
    )
    .option('--forward-identity', 'name the caller to the upstream in X-Forwarded-User')
    .option('--join', "hold each artifact's chunks of text as one part")
    .hook('preAction', tuneV8ForStart)
    .action(async (url, flags) => (await import('../commands/gateway.ts')).gatewayCommand(url, flags));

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
    .addOption(choice('--a2a-version <version>', "the caller's version", VERSIONS).default(CURRENT_VERSION))
    .option('--metadata <json>', "the message's metadata")
    .addOption(outputOption())
    .action(async (file, flags) => (await import('../commands/rules-test.ts')).rulesTestCommand(file, flags));
}

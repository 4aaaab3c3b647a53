import type { Command } from 'commander';
import { agentCommand, choice, collect, withConnectionFlags } from '../connection-flags.ts';

const commands = () => import('../commands/card.ts');

export function addCardCommands(program: Command): void {
  const card = program.command('card').description('work with agent cards');

  agentCommand(card, 'get', "show an agent's card")
    .option('--extended', 'show the extended card, which needs credentials')
    .action(async (url, flags) => (await commands()).cardGetCommand(url, flags));

  card
    .command('keygen')
    .description('make a signing key, and print its public key set')
    .argument('<key-file>', 'where to keep the private key')
    .addOption(
      choice('--alg <algorithm>', 'the algorithm', ['ES256', 'ES384', 'EdDSA', 'RS256']).default('ES256'),
    )
    .option('--kid <id>', "the key's id (default: its thumbprint)")
    .action(async (file, flags) => (await commands()).cardKeygenCommand(file, flags));

  card
    .command('sign')
    .description('print a card with new signatures')
    .argument('<card-file>', 'the card, as JSON')
    .requiredOption('--key <file>', 'a private key; may be repeated', collect)
    .option('--jku <url>', 'where the public keys are published')
    .action(async (file, flags) => (await commands()).cardSignCommand(file, flags));

  withConnectionFlags(card.command('verify'))
    .description('check that a key in --trusted-keys has signed a card')
    .argument('<card>', "a file, or the agent's address")
    .action(async (target, flags) => (await commands()).cardVerifyCommand(target, flags));
}

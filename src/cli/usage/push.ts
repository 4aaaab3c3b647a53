import type { Command } from 'commander';
import { DELIVERY_STATES } from '../../store/webhook-store.ts';
import { choice, withConnectionFlags } from '../connection-flags.ts';

export function addPushCommands(program: Command): void {
  const push = program.command('push').description('see and retry webhook deliveries on a Tasuki server');
  const command = (name: string, description: string) =>
    withConnectionFlags(push.command(name))
      .description(description)
      .argument('<url>', "the server's address")
      .option('--tenant <name>', 'the tenant');

  command('list', 'show how your webhooks stand')
    .option('--task-id <id>', 'only those of this task')
    .addOption(choice('--state <state>', 'only those in this state', DELIVERY_STATES))
    .action(async (url, flags) => (await import('../commands/push.ts')).listCommand(url, flags));

  command('retry', 'try a webhook again now')
    .argument('<task-id>', "the task's id")
    .argument('[id]', "the webhook's id (default: each of the task's that is failing)")
    .action(async (url, taskId, id, flags) =>
      (await import('../commands/push.ts')).retryCommand(url, taskId, id, flags),
    );
}

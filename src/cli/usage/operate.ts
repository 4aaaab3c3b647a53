import type { Command } from 'commander';
import { WAIT_KINDS } from '../../agent/journal/waiting-for.ts';
import { choice, count, nonEmpty, withConnectionFlags } from '../connection-flags.ts';

const commands = () => import('../commands/operate.ts');

export function addOperatorCommands(program: Command): void {
  const operator = program
    .command('operator')
    .description("see and act on every caller's tasks on a Tasuki server");
  const command = (name: string, description: string) =>
    withConnectionFlags(operator.command(name))
      .description(description)
      .argument('<url>', "the server's address")
      .argument('[task-id]', 'only this task', nonEmpty)
      .option('--agent <id>', 'only this agent', nonEmpty)
      .option('--caller <id>', 'only this caller', nonEmpty)
      .option('--status <state>', 'only this state, such as working or failed', nonEmpty)
      .addOption(choice('--waiting-for <kind>', 'only tasks with such a wait', WAIT_KINDS))
      .option(
        '--since <time>',
        'the wait or the last status began since then: an ISO 8601 time, or how long ago',
        nonEmpty,
      )
      .option('--until <time>', 'it began before then, such as 2d', nonEmpty);

  command('list', 'list tasks with what they wait for, or show why one failed')
    .option('--limit <n>', 'how many at most (default: 100)', count)
    .action(async (url, id, flags) => (await commands()).listCommand(url, id, flags));

  command('cancel', 'end unfinished tasks')
    .option('--reason <text>', 'for their callers to read')
    .option('--dry-run', 'only list them')
    .action(async (url, id, flags) => (await commands()).actCommand('cancel', url, id, flags));

  command('retry', 'go on with failed tasks, each as a new task that keeps its finished steps')
    .option('--dry-run', 'only list them')
    .action(async (url, id, flags) => (await commands()).actCommand('retry', url, id, flags));
}

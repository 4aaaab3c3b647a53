import { type Command, Option } from 'commander';
import { addPreviewFlag, agentCommand, count, TIMELINE_LENGTH_FLAG } from '../connection-flags.ts';
import { FAIL_FLAG } from './messages.ts';

const taskCommand = (parent: Command, name: string, description: string) =>
  agentCommand(parent, name, description).argument('<task-id>', "the task's id");

const commands = () => import('../commands/task.ts');
const pushConfig = () => import('../commands/task-push-config.ts');

export function addTaskCommands(program: Command): void {
  const task = program.command('task').description("work with an agent's tasks");

  const get = taskCommand(task, 'get', "show a task's state and artifacts")
    .option('--history <n>', 'show its latest messages too', count)
    .addOption(
      new Option('--wait', 'wait until it is finished or asks a question').conflicts('currentGeneration'),
    )
    .option(...FAIL_FLAG)
    .action(async (url, id, flags) => (await commands()).getCommand(url, id, flags));
  addPreviewFlag(get, '--timeline', 'show its messages, states and artifacts in order');
  addPreviewFlag(get, ...TIMELINE_LENGTH_FLAG);
  addPreviewFlag(get, '--current-generation <n>', 'wait for a while until it is past this generation', count);

  const list = agentCommand(task, 'list', 'list your tasks, latest first')
    .option('--context-id <id>', 'only this conversation')
    .option('--status <state>', 'only this state, such as working or input-required')
    .option(
      '--since <time>',
      'only those whose status has changed since then: an ISO 8601 time, or how long ago',
    )
    .option('--page-size <n>', 'how many at most', count)
    .option('--page-token <token>', 'go on from an earlier page')
    .option('--with-artifacts', 'include the artifacts in JSON')
    .action(async (url, flags) => (await import('../commands/task-list.ts')).listCommand(url, flags));
  addPreviewFlag(list, ...TIMELINE_LENGTH_FLAG);

  taskCommand(task, 'cancel', 'cancel a task').action(async (url, id, flags) =>
    (await commands()).cancelCommand(url, id, flags),
  );

  taskCommand(task, 'subscribe', 'follow a task until it is finished or asks a question')
    .option('--to-end', 'go on through its questions')
    .option('--stream', 'has no effect: a subscription always streams')
    .option(...FAIL_FLAG)
    .action(async (url, id, flags) => (await commands()).subscribeCommand(url, id, flags));

  taskCommand(task, 'download', "save a task's artifacts as files")
    .option('--dir <folder>', 'where to (default: a folder named after the task)')
    .option('--fetch-urls', "fetch files that are at other origins than the agent's")
    .action(async (url, id, flags) =>
      (await import('../commands/task-download.ts')).downloadCommand(url, id, flags),
    );

  const config = task.command('push-config').description("manage a task's webhooks");
  taskCommand(config, 'create', 'register a webhook')
    .argument('<webhook-url>', 'where notifications go')
    .option('--id <id>', "the webhook's id")
    .option('--token <token>', 'a secret that the agent sends back')
    .option('--auth <scheme credentials>', 'the Authorization that the agent sends, such as "Bearer abc"')
    .action(async (url, id, webhook, flags) => (await pushConfig()).createCommand(url, id, webhook, flags));
  taskCommand(config, 'list', 'list the webhooks').action(async (url, id, flags) =>
    (await pushConfig()).listCommand(url, id, flags),
  );
  taskCommand(config, 'get', 'show a webhook')
    .argument('<id>', "the webhook's id")
    .action(async (url, taskId, id, flags) => (await pushConfig()).getCommand(url, taskId, id, flags));
  taskCommand(config, 'delete', 'delete a webhook')
    .argument('<id>', "the webhook's id")
    .action(async (url, taskId, id, flags) => (await pushConfig()).deleteCommand(url, taskId, id, flags));
}

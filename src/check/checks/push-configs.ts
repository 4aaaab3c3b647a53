import { isTerminal } from '../../protocol/task-state.ts';
import { type Check, CURRENT, onEach } from '../check.ts';
import { fail, orSkip, pass, untestable } from '../finding.ts';
import { unknownTask } from '../scenarios/probe.ts';
import { configLifecycle, create, newConfig } from '../scenarios/push.ts';
import { describeOutcome } from '../scenarios/shared.ts';
import { expectError } from '../wire/expect-error.ts';

export const PUSH_CONFIGS: Check[] = [
  {
    id: 'push-config-create',
    title: 'A new configuration comes back with an id',
    section: '3.1.7',
    fix: 'Answer with the stored configuration: its id and url.',
    run: onEach(async (link, subject) => {
      const { task, hook, created } = await newConfig(link, subject);
      if (created.error?.meaning === 'UNSUPPORTED_OPERATION' && isTerminal(task.status.state))
        untestable('The agent takes no webhook for a finished task', created);
      const [config] = created.results;
      if (!config) return fail(describeOutcome(created), created);
      return config.id && config.url === hook.config.url
        ? pass('It does', created)
        : fail('It has no id, or another url', created);
    }),
  },
  {
    id: 'push-config-get',
    title: 'A configuration can be read back',
    section: '3.1.8',
    fix: 'Find the configuration by its task and its id.',
    run: onEach(async (link, subject) => {
      const { url, read } = await configLifecycle(link, subject);
      if (read.results[0]?.url === url) return pass('It can', read);
      return fail(read.results[0] ? 'It has another url' : describeOutcome(read), read);
    }),
  },
  {
    id: 'push-config-list',
    title: "A task's configurations are listed",
    section: '3.1.9',
    fix: 'List every configuration of the task.',
    run: onEach(async (link, subject) => {
      const { url, listed: page } = await configLifecycle(link, subject);
      if (page.results[0]?.configs.some((config) => config.url === url)) return pass('They are', page);
      return fail(page.results[0] ? 'The new one is missing' : describeOutcome(page), page);
    }),
  },
  {
    id: 'push-config-delete',
    title: 'A deleted configuration is gone',
    section: '3.1.10',
    fix: 'Remove the configuration, and answer TaskNotFoundError when it is read.',
    run: onEach(async (link, subject) => {
      const { deleted, readAfter } = await configLifecycle(link, subject);
      if (deleted.error || deleted.problem) return fail(describeOutcome(deleted), deleted);
      return readAfter.error
        ? pass('It is', deleted, readAfter)
        : fail('It can still be read', deleted, readAfter);
    }, CURRENT),
  },
  {
    id: 'push-config-delete-twice',
    title: 'Deleting a configuration twice does no harm',
    section: '3.1.10',
    fix: 'Answer a repeated delete as the first was answered.',
    run: onEach(async (link, subject) => {
      const { deleted, deletedAgain: again } = await configLifecycle(link, subject);
      if (deleted.error) untestable(describeOutcome(deleted), deleted);
      const isHarmless = !again.problem && (!again.error || again.error.meaning === 'TASK_NOT_FOUND');
      return (isHarmless ? pass : fail)(describeOutcome(again), again);
    }, CURRENT),
  },
  {
    id: 'push-config-unknown-task',
    title: 'A configuration for an unknown task gives TaskNotFoundError',
    section: '3.1.7',
    fix: 'Look the task up before storing a configuration.',
    run: onEach(async (link, subject) => {
      const taskId = unknownTask().id;
      const { created } = await create(link, subject, taskId);
      const id = created.results[0]?.id;
      if (id) await orSkip(() => link.call('DeleteTaskPushNotificationConfig', { taskId, id }));
      return expectError(link, created, 'TASK_NOT_FOUND');
    }, CURRENT),
  },
];

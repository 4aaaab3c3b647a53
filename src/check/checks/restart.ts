import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../protocol/errors.ts';
import { describeState, isSettled } from '../../protocol/task-state.ts';
import type { Task } from '../../protocol/types.ts';
import { hash } from '../../support/hash.ts';
import { onEach } from '../check.ts';
import { cancelOwnTasks } from '../clean-up.ts';
import { type Finding, fail, orSkip, pass, skip, untestable } from '../finding.ts';
import type { RememberedTask } from '../options.ts';
import { watchForOutage } from '../scenarios/outage.ts';
import { isFromService } from '../scenarios/probe.ts';
import { contentOf, describeOutcome, resultOf } from '../scenarios/shared.ts';
import { plainTask } from '../scenarios/tasks.ts';
import type { Subject } from '../subject.ts';
import type { Link } from '../wire/link.ts';

const RETRY_MS = 250;

const NO_RESTART = {
  verdict: 'skip',
  detail:
    'The agent never went away, so the command may have restarted nothing. For a restart without downtime, use --before-restart and --after-restart',
} as const;

function rememberedTask(link: Link, task: Task): RememberedTask {
  const state = describeState(task.status.state);
  return { via: link.name, id: task.id, state, artifacts: hash('sha256', contentOf(task)) };
}

/** Gives the tasks, and a finding for each interface that has none. */
async function remember(subject: Subject) {
  const tasks: RememberedTask[] = [];
  await onEach((link) => plainTask(link).then(() => pass('')))(subject);
  // Nothing may be cut off by the restart, or be changed by the checker once it is remembered.
  await cancelOwnTasks(subject);
  const findings = await onEach(async (link) => {
    const answer = await link.call('GetTask', { id: (await plainTask(link)).id });
    const task = resultOf(answer);
    if (!isSettled(task.status.state)) untestable('The task is still at work', answer);
    tasks.push(rememberedTask(link, task));
    return pass('');
  })(subject);
  return { tasks, missing: findings.filter(({ verdict }) => verdict === 'skip') };
}

async function lookFor(before: RememberedTask, { links, settings }: Subject): Promise<Finding> {
  const link = links.find(({ name }) => name === before.via) ?? untestable('The interface was not called');
  const deadline = Date.now() + settings.waitMs;
  let answer = await link.call('GetTask', { id: before.id });
  while (!isFromService(link, answer)) {
    if (Date.now() > deadline) return skip(`The agent did not come back: ${describeOutcome(answer)}`, answer);
    await sleep(RETRY_MS, undefined, { signal: settings.signal });
    answer = await link.call('GetTask', { id: before.id });
  }
  const [task] = answer.results;
  if (!task) return fail(`After the restart, ${describeOutcome(answer)}`, answer);
  const { state, artifacts } = rememberedTask(link, task);
  if (state !== before.state) return fail(`The task was ${before.state}, and is now ${state}`, answer);
  if (artifacts !== before.artifacts)
    return fail('The task is there, but its artifacts have changed', answer);
  return pass('The task and its artifacts are there after the restart', answer);
}

function lookForAll(tasks: RememberedTask[], subject: Subject): Promise<Finding[]> {
  return Promise.all(
    tasks.map(async (task) => ({ ...(await orSkip(() => lookFor(task, subject))), via: task.via })),
  );
}

export async function checkPersistence(subject: Subject): Promise<Finding | Finding[]> {
  const { restart, beforeRestart, afterRestart, readOnly, watchRestart } = subject.settings;
  if (afterRestart)
    return afterRestart[0] ? lookForAll(afterRestart, subject) : skip('No task was remembered');
  if (readOnly) return skip('Read-only mode makes no task to look for');
  if (!restart && !beforeRestart)
    return skip('Give --restart-command, or --before-restart and then --after-restart');
  const { tasks, missing } = await remember(subject);
  beforeRestart?.(tasks);
  if (tasks.length === 0) return missing;
  if (!restart)
    return skip('The tasks are remembered. Restart the agent, and run again with --after-restart');
  const outage = watchRestart
    ? watchForOutage(subject.links.find(({ name }) => name === tasks[0]?.via) as Link)
    : undefined;
  try {
    await restart().catch((error) => untestable(`The restart failed: ${messageOf(error)}`));
    const findings = await lookForAll(tasks, subject);
    const isUnproven = outage?.seen() === false;
    return [
      ...findings.map((found) =>
        isUnproven && found.verdict === 'pass' ? { ...found, ...NO_RESTART } : found,
      ),
      ...missing,
    ];
  } finally {
    outage?.stop();
  }
}

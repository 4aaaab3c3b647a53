import { hasReason } from '../../protocol/errors.ts';
import { statusEvent } from '../../protocol/events.ts';
import type { Message, StreamResponse, Task } from '../../protocol/types.ts';
import { timestampNow } from '../../support/clock.ts';
import { timeOrderedId } from '../../support/ids.ts';
import type { PendingSend } from '../driver.ts';
import { TaskReader } from '../log/task-reader.ts';
import { type IncomingSend, type Intake, joinEarlierSend } from './intake.ts';

/** Takes a message that names no task. Gives a reader on the committed task, or a direct reply. */
export async function startTask(intake: Intake, send: IncomingSend): Promise<TaskReader | Message> {
  const { scheduler, replies } = intake;
  const { driver, services } = scheduler;
  if (driver.provisional) return startProvisionalTask(intake, send);
  const skill = await driver.accept(send);
  const contextId = send.request.message.contextId ?? timeOrderedId();
  if (driver.reply) {
    const reply = async () => {
      const release = services.workerSlots.reserve(send.scope.owner);
      return driver.reply?.(send, contextId, skill).finally(release);
    };
    const joined = driver.repliesOnly ? undefined : await joinEarlierSend(scheduler, send);
    const answer = joined ?? (await replies.once(send.sendKey, reply));
    if (answer) return answer;
  }
  return (await createTask(intake, send, { contextId, skill })) ?? joinOrStart(intake, send);
}

/** The earlier send's task may have been discarded or deleted since. */
async function joinOrStart(intake: Intake, send: IncomingSend): Promise<TaskReader | Message> {
  return (await joinEarlierSend(intake.scheduler, send)) ?? startTask(intake, send);
}

/** Commits a task and begins its turn. Gives nothing if an earlier send has made the task. */
function createTask(
  { scheduler, callerLimit }: Intake,
  { request, scope, input, sendKey, webhook, view }: IncomingSend,
  { contextId, skill, pendingSend }: { contextId: string; skill?: string; pendingSend?: PendingSend },
): Promise<TaskReader | undefined> {
  const { taskLog } = scheduler.services;
  const id = timeOrderedId();
  const head = { agent: scope.agent, owner: scope.owner, id, contextId, skill };
  const opening = Object.assign({}, request.message, { contextId, taskId: id });

  return callerLimit.within(scope, async () => {
    const status = { state: 'TASK_STATE_SUBMITTED', timestamp: timestampNow() } as const;
    const task: Task = { id, contextId, status, history: [opening] };
    const updates: StreamResponse[] = [];
    const { result, start } = await scheduler.begin({ head, input, opening, pendingSend }, (lease) => {
      // The turn of a provisional task does both itself, once it knows that there is a task.
      if (!lease.deferred && !pendingSend) updates.push(statusEvent(head, 'TASK_STATE_WORKING'));
      const hook = pendingSend ? undefined : webhook;
      return taskLog.create({ events: [{ task }, ...updates], sendKey, lease, webhook: hook, ...head });
    });
    if (result.outcome !== 'committed') return undefined;
    const reader = TaskReader.ofNewTask(taskLog, task, updates, view);
    start();
    return reader;
  });
}

async function startProvisionalTask(intake: Intake, send: IncomingSend): Promise<TaskReader | Message> {
  let started: TaskReader | Message | undefined;
  const reply = await intake.replies.once(send.sendKey, async () => {
    started = await awaitAcknowledgement(intake, send);
    return started instanceof TaskReader ? undefined : started;
  });
  return reply ?? started ?? joinOrStart(intake, send);
}

/** Gives nothing if an earlier send has made the task. */
async function awaitAcknowledgement(
  intake: Intake,
  send: IncomingSend,
): Promise<TaskReader | Message | undefined> {
  const { driver, services } = intake.scheduler;
  const { message, configuration } = send.request;
  let skill: string | undefined;
  try {
    skill = await driver.accept(send);
  } catch (error) {
    const joined = hasReason(error, 'UNAVAILABLE') && (await joinEarlierSend(intake.scheduler, send));
    return joined || Promise.reject(error);
  }
  let pendingSend: PendingSend | undefined;
  const acknowledged = new Promise<Parameters<PendingSend['resolve']>[0]>((resolve, reject) => {
    pendingSend = { continues: message.contextId !== undefined, webhook: send.webhook, resolve, reject };
  });
  acknowledged.catch(() => {});
  const reader = await createTask(intake, send, {
    contextId: message.contextId ?? timeOrderedId(),
    skill,
    pendingSend,
  });
  if (!reader) return undefined;
  const outcome = await acknowledged.catch((error) => {
    reader.close();
    throw error;
  });
  if ('metadata' in outcome && !configuration?.returnImmediately) {
    if (outcome.metadata) reader.snapshot.metadata = outcome.metadata;
    return reader;
  }
  reader.close();
  if ('message' in outcome) return outcome.message;
  return TaskReader.open(services.taskLog, reader.snapshot.id, send.view);
}

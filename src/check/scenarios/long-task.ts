import { describeState, isSettled, isTerminal } from '../../protocol/task-state.ts';
import { orSkip, untestable } from '../finding.ts';
import type { Subject } from '../subject.ts';
import type { Link } from '../wire/link.ts';
import { register } from './push.ts';
import { scenario, taskIn, userMessage } from './shared.ts';
import { pollUntilSettled } from './tasks.ts';

export const longSend = scenario(async (link: Link) => {
  const { longPrompt } = link.context.settings;
  if (!longPrompt) return untestable('Give a --long-prompt that keeps the agent working');
  return link.call('SendMessage', {
    message: userMessage(longPrompt),
    configuration: { returnImmediately: true },
  });
});

/** Resolves at the first event, or when the stream ends without one. */
export async function subscribe(link: Link, id: string) {
  const leave = new AbortController();
  let onResult = () => {};
  const opened = new Promise<void>((resolve) => {
    onResult = resolve;
  });
  const ended = link.call('SubscribeToTask', { id }, { leave: leave.signal, onResult });
  const timer = setTimeout(onResult, link.context.settings.briefWaitMs);
  await Promise.race([opened, ended]).finally(() => clearTimeout(timer));
  return { ended, leave: () => leave.abort() };
}

async function keptAndDeleted(link: Link, subject: Subject, taskId: string) {
  const deleted = await register(link, subject, taskId);
  const deletion = await link.call('DeleteTaskPushNotificationConfig', { taskId, id: deleted.id });
  return { kept: await register(link, subject, taskId), deleted, deletion };
}

/** A running task gets three subscribers, of which one leaves, and two webhooks, of which one is deleted. Then it is canceled. */
export const longTask = scenario(async (link: Link, subject: Subject) => {
  const sent = await longSend(link);
  const { id, status } = taskIn(sent, '--long-prompt');
  if (isSettled(status.state))
    untestable(`After --long-prompt the task is ${describeState(status.state)} at once`, sent);
  const count = subject.card.capabilities.streaming ? 3 : 0;
  const [leaving, ...staying] = await Promise.all(Array.from({ length: count }, () => subscribe(link, id)));
  try {
    leaving?.leave();
    const left = await leaving?.ended;
    const hooks = await orSkip(() => keptAndDeleted(link, subject, id));
    const before = await link.call('GetTask', { id });
    const canceled = await link.call('CancelTask', { id });
    const after = canceled.error ? before.results[0] : await pollUntilSettled(link, id, isTerminal);
    const again = await link.call('CancelTask', { id });
    const isOver = after !== undefined && isTerminal(after.status.state);
    const timer = setTimeout(
      () => staying.map(({ leave }) => leave()),
      isOver ? subject.settings.waitMs / 2 : 0,
    );
    const streams = await Promise.all(staying.map(({ ended }) => ended)).finally(() => clearTimeout(timer));
    return { id, left, hooks, before, canceled, after, again, isOver, streams };
  } finally {
    for (const { leave } of staying) leave();
  }
});

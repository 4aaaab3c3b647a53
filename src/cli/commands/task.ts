import { A2AError } from '../../protocol/errors.ts';
import { withLengths } from '../../protocol/task-fold.ts';
import { isInterrupted, isTerminal } from '../../protocol/task-state.ts';
import { activity } from '../activity.ts';
import { connectWithFlags } from '../connect-options.ts';
import { print } from '../output.ts';
import { type ShowFlags, showResult, showStream } from '../show-task.ts';
import { printTimeline } from '../timeline.ts';
import { describeParts } from '../transcript.ts';

interface GetFlags extends ShowFlags {
  history?: number;
  wait?: boolean;
  timeline?: boolean;
  timelineLength?: number;
  currentGeneration?: number;
}

export async function getCommand(url: string, id: string, flags: GetFlags): Promise<void> {
  const { agent, signal } = await connectWithFlags(url, flags);
  const { history: historyLength, timelineLength, currentGeneration } = flags;
  const lengths = { historyLength, timelineLength };
  const task = flags.wait
    ? withLengths(await activity.during(() => agent.wait(id, { signal })), lengths)
    : await activity.during(() => agent.getTask(id, { ...lengths, currentGeneration, signal }));
  if (flags.output === 'text' && (flags.timeline || timelineLength)) printTimeline(task);
  if (flags.output === 'text' && flags.history) {
    // The status message is shown with the result.
    const earlier = (task.history ?? []).filter(
      ({ messageId }) =>
        task.status.state === 'TASK_STATE_WORKING' || messageId !== task.status.message?.messageId,
    );
    for (const { role, parts } of earlier)
      print(`${role === 'ROLE_USER' ? 'You' : 'Agent'}: ${describeParts(parts)}\n`);
  }
  showResult({ task }, url, flags, task);
}

export async function cancelCommand(url: string, id: string, flags: ShowFlags): Promise<void> {
  const { agent, signal } = await connectWithFlags(url, flags);
  const task = await agent.cancelTask(id, { signal });
  showResult({ task }, url, flags, task);
}

/** The protocol refuses a subscription to a finished task, so such a task is fetched and shown. */
export async function subscribeCommand(
  url: string,
  id: string,
  flags: ShowFlags & { toEnd?: boolean },
): Promise<void> {
  const { agent, signal } = await connectWithFlags(url, flags);
  const events = agent.subscribe(id, { signal });
  await showStream(events, url, flags, ({ status }) => !flags.toEnd && isInterrupted(status.state)).catch(
    async (error) => {
      const task =
        !events.task &&
        error instanceof A2AError &&
        error.reason !== 'TIMEOUT' &&
        (await agent.getTask(id, { signal }));
      if (!task || !isTerminal(task.status.state)) throw error;
      const alone = async function* () {
        yield { task };
      };
      await showStream(Object.assign(alone(), { task }), url, flags);
    },
  );
}

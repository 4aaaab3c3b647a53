import type { TaskStream } from '../client/task-follower.ts';
import { isTerminal } from '../protocol/task-state.ts';
import type { SendMessageResponse, Task } from '../protocol/types.ts';
import { activity } from './activity.ts';
import type { ConnectionFlags } from './connection-flags.ts';
import { EXIT } from './exit.ts';
import { printNextStep } from './next-step.ts';
import { printJson } from './output.ts';
import { Transcript } from './transcript.ts';

export type ShowFlags = ConnectionFlags & { fail?: boolean };

function conclude(task: Task | undefined, url: string, flags: ShowFlags): void {
  if (!task) return;
  const { state } = task.status;
  printNextStep(task, url, flags);
  if (flags.fail && isTerminal(state) && state !== 'TASK_STATE_COMPLETED') process.exitCode = EXIT.failed;
}

/** As JSON, `printed` is what the operation returned. */
export function showResult(
  result: SendMessageResponse,
  url: string,
  flags: ShowFlags,
  printed: object = result,
): void {
  if (flags.output === 'json') printJson(printed);
  else {
    const transcript = new Transcript();
    transcript.show(result);
    transcript.end(result.task);
  }
  conclude(result.task, url, flags);
}

/** If the stream fails, time runs out or the user leaves, the task goes on, and the user is told how to get back to it. */
export async function showStream(
  events: TaskStream,
  url: string,
  flags: ShowFlags,
  isLast = (_task: Task) => false,
): Promise<void> {
  const transcript = flags.output === 'text' ? new Transcript() : undefined;
  const finish = () => {
    process.off('SIGINT', leave);
    transcript?.end(events.task);
    conclude(events.task, url, flags);
  };
  const leave = () => {
    finish();
    process.kill(process.pid, 'SIGINT');
  };
  process.on('SIGINT', leave);
  try {
    await activity.during(async () => {
      for await (const event of events) {
        if (transcript) transcript.show(event);
        else printJson(event, 'line');
        if ((event.task ?? event.statusUpdate) && isLast(events.task as Task)) break;
      }
    });
  } finally {
    finish();
  }
}

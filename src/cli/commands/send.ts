import { text as readAll } from 'node:stream/consumers';
import { connect } from '../../client/connect.ts';
import { isTerminal } from '../../protocol/task-state.ts';
import type { StreamResponse, Task } from '../../protocol/types.ts';
import { connectOptions } from '../connect-options.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { EXIT } from '../exit.ts';
import { printJson } from '../output.ts';
import { Transcript } from '../transcript.ts';

interface SendFlags extends ConnectionFlags {
  taskId?: string;
  contextId?: string;
  skill?: string;
  stream?: boolean;
}

export async function sendCommand(url: string, text: string, flags: SendFlags): Promise<void> {
  const message = text === '-' ? await readAll(process.stdin) : text;
  const connection = await connectOptions(flags, url);
  const agent = await connect(url, connection);
  const options = {
    taskId: flags.taskId,
    contextId: flags.contextId,
    skill: flags.skill,
    signal: connection.signal,
  };
  const transcript = flags.output === 'text' ? new Transcript() : undefined;
  const show = (event: StreamResponse) =>
    transcript ? transcript.show(event) : printJson(event, flags.stream ? 'line' : 'indented');

  let task: Task | undefined;
  if (flags.stream) {
    const events = agent.stream(message, options);
    for await (const event of events) show(event);
    task = events.task;
  } else {
    const result = await agent.send(message, options);
    show(result);
    task = result.task;
  }
  transcript?.end(task);
  const state = task?.status.state ?? 'TASK_STATE_COMPLETED';
  if (isTerminal(state) && state !== 'TASK_STATE_COMPLETED') process.exitCode = EXIT.failed;
}

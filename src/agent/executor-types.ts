import type { Caller } from '../protocol/service.ts';
import type { SendMessageRequest, Task } from '../protocol/types.ts';

export interface ExecutorRequest {
  /** Its message has the ids of the task and the context. */
  request: SendMessageRequest;
  caller: Caller;
  tenant: string | undefined;
  extensions: readonly string[];
  /** Absent for the message that begins the task. */
  task: Task | undefined;
  referenceTasks: Task[];
}

/** One task's dealings with an executor. */
export interface ExecutorChannel {
  execute(request: ExecutorRequest): Promise<void>;
  cancel(): Promise<void>;
}

/** An agent that publishes events, in place of a `run`. `publish` is given a reader of the event's JSON, which may throw. */
export type Executor = (taskId: string, publish: (read: () => unknown) => void) => ExecutorChannel;

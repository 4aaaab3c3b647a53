import type { Agent } from '../../agent/define-agent.ts';
import type { Executor, ExecutorRequest } from '../../agent/executor-types.ts';
import { conversationKeyOf, readReferencedTasks } from '../../agent/request.ts';
import { findSkill } from '../../agent/skills.ts';
import { A2AError } from '../../protocol/errors.ts';
import { isInterrupted, statusOf } from '../../protocol/task-state.ts';
import type { Message, Task } from '../../protocol/types.ts';
import type { Driver, TaskReads, Turn } from '../../runtime/driver.ts';
import { readSnapshot } from '../../store/task-store.ts';
import type { Log } from '../../support/log.ts';
import { messageAfter } from '../message-after.ts';
import { Execution } from './execution.ts';
import { ExecutorTurn } from './executor-turn.ts';

/** `seen` is the task with the status of the question that `message` answers. */
async function readStart({ id, input: { answerAfter } }: Turn, store: TaskReads) {
  const { task: stored } = await readSnapshot(store, id, { artifacts: true });
  if (answerAfter === undefined) return { stored, message: stored.history?.[0] as Message };
  const [question] = await store.events(id, answerAfter - 1, 1);
  const seen = { ...stored, status: (question && statusOf(question)) ?? stored.status };
  return { stored, seen, message: await messageAfter(store, id, answerAfter) };
}

async function requestFor(
  turn: Turn,
  store: TaskReads,
  message: Message,
  seen?: Task,
): Promise<ExecutorRequest> {
  const { caller, tenant, extensions, acceptedOutputModes, metadata } = turn.input;
  // Executors keep memory by context, and two callers may choose the same id for theirs.
  const contextId = conversationKeyOf(turn, turn.contextId);
  return {
    request: { message: { ...message, contextId }, configuration: { acceptedOutputModes }, metadata },
    caller,
    tenant,
    extensions,
    task: seen && { ...seen, contextId },
    referenceTasks: await readReferencedTasks(store, turn, message),
  };
}

/** Drives an executor of the official SDK. */
export function executorDriver(agent: Agent, executor: Executor, store: TaskReads, log: Log): Driver {
  const executions = new Map<string, Execution>();

  function executionOf(taskId: string): Execution {
    const execution: Execution =
      executions.get(taskId) ??
      new Execution(executor, taskId, {
        resume: ({ turn }) => {
          if (!executions.has(taskId)) executions.set(taskId, execution);
          return turn.resume().catch((error) => {
            log.error({ err: error, taskId }, 'dropped what an executor published after authorization');
            return false;
          });
        },
        release: () => executions.get(taskId) === execution && executions.delete(taskId),
      });
    executions.set(taskId, execution);
    return execution;
  }

  return {
    id: agent.id,
    resumable: agent.resumable,
    provisional: true,
    accept: ({ request }) => findSkill(agent, request.message.metadata?.skillId as string | undefined)?.id,

    async run(turn) {
      const { message, ...from } = turn.opening
        ? { message: turn.opening, seen: undefined }
        : await turn.withRetry(() => readStart(turn, store));
      const next = new ExecutorTurn(turn, from);
      if (turn.isResumed) return executionOf(turn.id).attach(next);
      try {
        const request = await requestFor(turn, store, message, from.seen);
        if (!turn.over) executionOf(turn.id).attach(next, request);
      } catch (error) {
        next.crash(error);
      }
    },

    // Only an executor that is at work on the task in this process can refuse.
    async cancel({ id, state }) {
      const isAtWork = executions.has(id);
      if (!isAtWork && !isInterrupted(state)) return;
      try {
        await executionOf(id).cancel();
      } catch (error) {
        log.warn({ err: error, taskId: id }, 'cancelTask threw');
        if (isAtWork) throw new A2AError('TASK_NOT_CANCELABLE', 'The agent would not cancel the task');
        executions.delete(id);
      }
    },
  };
}

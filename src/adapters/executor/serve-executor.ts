import type { Agent } from '../../agent/define-agent.ts';
import type { Executor } from '../../agent/executor-types.ts';
import { type RequestFacts, RequestView } from '../../agent/request.ts';
import { findSkill } from '../../agent/skills.ts';
import { A2AError } from '../../protocol/errors.ts';
import type { AgentService } from '../../protocol/service.ts';
import { isInterrupted, statusOf } from '../../protocol/task-state.ts';
import { statusEvent } from '../../runtime/log/events.ts';
import { readSnapshot } from '../../runtime/log/task-reader.ts';
import { messageAfter } from '../../runtime/log/turn-message.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { Host } from '../../runtime/scheduler/runtime-services.ts';
import type { Turns } from '../../runtime/scheduler/scheduler.ts';
import type { Turn } from '../../runtime/scheduler/turn.ts';
import { createAgentService, type ExtendedCard } from '../../runtime/service/agent-service.ts';
import type { Send } from '../../runtime/service/intake.ts';
import { Openings, ProvisionalIntake } from '../../runtime/service/provisional-intake.ts';
import type { TaskHead } from '../../store/task-store.ts';
import { Execution } from './execution.ts';
import { ExecutorTurn } from './executor-turn.ts';

/** What a turn other than a task's first goes on from. `seen` still has the question that `message` answers. */
async function readTask({ id, input: { answerAfter } }: Turn, { store, message }: RequestFacts) {
  const { task: stored } = await readSnapshot(store, id, { artifacts: true });
  if (answerAfter === undefined) return { stored, message };
  const [question] = await store.events(id, answerAfter - 1, 1);
  const seen = { ...stored, status: (question && statusOf(question)) ?? stored.status };
  return { stored, seen, message: await messageAfter(store, id, answerAfter) };
}

class ExecutorIntake extends ProvisionalIntake {
  readonly #agent: Agent;

  constructor(agent: Agent, host: Host, turns: Turns, openings: Openings) {
    super(host, turns, openings);
    this.#agent = agent;
  }

  protected async prepare({ request }: Send): Promise<string | undefined> {
    return findSkill(this.#agent, request.message.metadata?.skillId as string | undefined)?.id;
  }
}

class Executions {
  readonly openings = new Openings();
  readonly turns: Turns;
  readonly #host: Host;
  readonly #executor: Executor;
  readonly #byTask = new Map<string, Execution>();
  /** The fences of turns that were begun for work under way, and so bring no message. */
  readonly #resumed = new Map<string, number>();

  constructor(runtime: Runtime, { id, resumable }: Agent, executor: Executor) {
    this.#host = runtime.host;
    this.#executor = executor;
    this.turns = runtime.add({
      id,
      resumable,
      drive: (turn, facts) => this.#drive(turn, facts),
      abandoned: (taskId) => {
        this.#resumed.delete(taskId);
        this.openings.abandon(taskId);
      },
    });
  }

  /** Only an executor that is at work on the task here can refuse. */
  async stop({ id, state }: TaskHead): Promise<void> {
    const atWork = this.#byTask.get(id);
    if (!atWork && !isInterrupted(state)) return;
    try {
      await this.#executionOf(id).cancel();
    } catch (error) {
      this.#host.log.warn({ err: error, taskId: id }, 'cancelTask threw');
      if (atWork) throw new A2AError('TASK_NOT_CANCELABLE', 'The agent would not cancel the task');
      this.#byTask.delete(id);
    }
  }

  async #drive(turn: Turn, facts: RequestFacts): Promise<void> {
    const opening = this.openings.take(turn.id);
    const isResumed = this.#resumed.get(turn.id) === turn.lease.fence;
    this.#resumed.delete(turn.id);
    const { message, ...from } = opening
      ? { message: facts.message, seen: undefined }
      : await turn.persist(() => readTask(turn, facts));
    const next = new ExecutorTurn(turn, { opening, ...from });
    if (isResumed) return this.#executionOf(turn.id).attach(next);
    try {
      const view = new RequestView({ ...facts, message }, turn);
      const referenceTasks = await view.referencedTasks();
      if (turn.over) return;
      const { caller, tenant, extensions, acceptedOutputModes, metadata } = facts;
      // Executors keep memory by context, and two callers may choose the same id for theirs.
      const contextId = view.conversationKey;
      const request = {
        message: { ...message, contextId },
        configuration: { acceptedOutputModes },
        metadata,
      };
      this.#executionOf(turn.id).attach(next, {
        request,
        caller,
        tenant,
        extensions,
        task: from.seen && { ...from.seen, contextId },
        referenceTasks,
      });
    } catch (error) {
      next.crash(error);
    }
  }

  #executionOf(taskId: string): Execution {
    const execution: Execution =
      this.#byTask.get(taskId) ??
      new Execution(this.#executor, taskId, {
        resume: ({ turn }) => {
          if (!this.#byTask.has(taskId)) this.#byTask.set(taskId, execution);
          return this.#resume(turn).catch((error) => {
            turn.log.error({ err: error, taskId }, 'dropped what an executor published after authorization');
            return false;
          });
        },
        release: () => this.#byTask.get(taskId) === execution && this.#byTask.delete(taskId),
      });
    this.#byTask.set(taskId, execution);
    return execution;
  }

  async #resume(last: Turn): Promise<boolean> {
    const { taskLog } = this.#host;
    await last.writer.flush();
    const head = await taskLog.store.head(last.id);
    if (head?.state !== 'TASK_STATE_AUTH_REQUIRED') return this.turns.running.has(last.id);
    const input = { ...last.input, answerAfter: undefined };
    const { result, start } = await this.turns.begin({ head, input, provisional: true }, (lease) =>
      taskLog.append({
        taskId: head.id,
        fence: head.fence,
        events: [statusEvent(head, 'TASK_STATE_WORKING')],
        lease,
      }),
    );
    if (result.outcome !== 'committed') return false;
    this.#resumed.set(head.id, result.fence);
    start();
    return true;
  }
}

/** The operations of an agent whose work is done by an executor. */
export function serveExecutor(
  runtime: Runtime,
  agent: Agent,
  executor: Executor,
  extendedCard?: ExtendedCard,
): AgentService {
  const { host } = runtime;
  const executions = new Executions(runtime, agent, executor);
  const { turns, openings } = executions;
  const intake = new ExecutorIntake(agent, host, turns, openings);
  return createAgentService({ host, turns, extendedCard, intake, stop: (head) => executions.stop(head) });
}

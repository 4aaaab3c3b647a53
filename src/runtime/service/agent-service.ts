import type { AgentCard } from '../../protocol/card-types.ts';
import { A2AError } from '../../protocol/errors.ts';
import { type AgentService, type CallContext, ownerOf, type RequestOf } from '../../protocol/service.ts';
import { withHistoryLength } from '../../protocol/task-fold.ts';
import { describeState, endsSendStream, isTerminal } from '../../protocol/task-state.ts';
import { pushOperations } from '../../push/operations.ts';
import type { TaskHead } from '../../store/task-store.ts';
import { statusEvent } from '../log/events.ts';
import { endsTask, ownHead, readSnapshot, resume, TaskReader } from '../log/task-reader.ts';
import type { Host } from '../scheduler/runtime-services.ts';
import type { Turns } from '../scheduler/scheduler.ts';
import type { Intake } from './intake.ts';
import { listTasks } from './list-tasks.ts';

export type ExtendedCard = (context: CallContext) => Promise<AgentCard>;

interface ServiceParts {
  host: Host;
  turns: Turns;
  intake: Intake;
  /** Absent where no extended card is offered. */
  extendedCard?: ExtendedCard;
  /** Stops work that goes on elsewhere, before the task is marked CANCELED. A throw leaves the task as it is. */
  stop?(head: TaskHead, request: RequestOf<'CancelTask'>, context: CallContext): Promise<void>;
}

/** The protocol's operations over the task log, whatever does the work. */
export function createAgentService({ host, turns, intake, extendedCard, stop }: ServiceParts): AgentService {
  const { taskLog } = host;
  const { store } = taskLog;
  const scopeOf = ({ caller, tenant }: CallContext) => ({
    agent: turns.driver.id,
    owner: ownerOf(caller, tenant),
  });

  return {
    async SendMessage(request, context) {
      const admitted = await intake.admit(request, context);
      if (!(admitted instanceof TaskReader)) return { message: admitted };
      try {
        const { returnImmediately, historyLength } = request.configuration ?? {};
        const task = returnImmediately ? admitted.current() : await admitted.settled(context);
        return { task: withHistoryLength(task, historyLength) };
      } finally {
        admitted.close();
      }
    },

    async *SendStreamingMessage(request, context) {
      const admitted = await intake.admit(request, context);
      if (!(admitted instanceof TaskReader)) return yield { event: { message: admitted } };
      try {
        const task = withHistoryLength(admitted.snapshot, request.configuration?.historyLength);
        yield { event: { task }, seq: admitted.seq };
        yield* admitted.updates(endsSendStream, context.signal);
      } finally {
        admitted.close();
      }
    },

    async *SubscribeToTask({ id }, context) {
      const head = await ownHead(store, scopeOf(context), id);
      const { state } = head;
      const { resumeAfter = Number.POSITIVE_INFINITY } = context;
      if (resumeAfter <= head.seq - (isTerminal(state) ? 1 : 0))
        return yield* resume(taskLog, head, resumeAfter, context.signal);
      if (isTerminal(state)) {
        throw new A2AError(
          'UNSUPPORTED_OPERATION',
          `The task is ${describeState(state)}, so it has no more events`,
        );
      }
      const reader = await TaskReader.open(taskLog, id);
      try {
        yield { event: { task: reader.snapshot }, seq: reader.seq };
        yield* reader.updates(endsTask, context.signal);
      } finally {
        reader.close();
      }
    },

    async GetTask({ id, historyLength }, context) {
      await ownHead(store, scopeOf(context), id);
      return (await readSnapshot(store, id, { artifacts: true, historyLength })).task;
    },

    ListTasks: (request, context) => listTasks(store, scopeOf(context), request),

    async CancelTask(request, context) {
      const { id } = request;
      const head = await ownHead(store, scopeOf(context), id);
      if (!isTerminal(head.state)) {
        await stop?.(head, request, context);
        const { outcome } = await taskLog.append({
          taskId: id,
          events: [statusEvent(head, 'TASK_STATE_CANCELED')],
        });
        if (outcome === 'committed') turns.ended(head, 'The task was canceled');
      }
      const { task } = await readSnapshot(store, id, { artifacts: true });
      if (task.status.state === 'TASK_STATE_CANCELED') return task;
      throw new A2AError(
        'TASK_NOT_CANCELABLE',
        `The task is ${describeState(task.status.state)} and cannot be canceled`,
      );
    },

    ...pushOperations(host.push, (taskId, context) => ownHead(store, scopeOf(context), taskId)),

    async GetExtendedAgentCard(_request, context) {
      if (extendedCard) return extendedCard(context);
      throw new A2AError('UNSUPPORTED_OPERATION', 'An agent without authentication offers no extended card');
    },
  };
}

import { useState } from 'preact/hooks';
import { isTerminal } from '../../../protocol/task-state.ts';
import type { Task } from '../../../protocol/types.ts';
import type { AgentEntry } from '../../api/types.ts';
import type { TaskRecord } from '../records/task-record.ts';
import { Button } from '../ui/buttons.tsx';
import { focus } from '../ui/hooks.ts';
import { ErrorNotice } from '../ui/notices.tsx';
import { linkTo, linkWith } from '../ui/route.ts';
import type { Viewer } from '../viewer.ts';

interface Props {
  viewer: Viewer;
  record: TaskRecord;
  task: Task;
  /** The task's agent, if the task is the viewer's own. */
  own: AgentEntry | undefined;
}

/** An operator acts through the routes that the command line uses, so the server logs who did it. */
export function TaskActions({ viewer, record, task: { id: taskId, contextId, status }, own }: Props) {
  const { server, session } = viewer;
  const { operate } = session.may;
  const [asking, ask] = useState<'cancel' | 'retry'>();
  const [action, setAction] = useState<{ isBusy?: true; error?: unknown }>({});
  const mayCancel = !isTerminal(status.state) && (operate || own !== undefined);
  const mayRetry = operate && status.state === 'TASK_STATE_FAILED' && !record.details?.retriedAs;

  async function act(from: HTMLElement, work: () => Promise<unknown>) {
    // The control is about to be removed, so the focus moves to the section.
    from.closest('section')?.focus();
    setAction({ isBusy: true });
    ask(undefined);
    const outcome = await work().then(
      () => ({}),
      (error) => ({ error }),
    );
    await record.refresh();
    setAction(outcome);
  }
  const cancelOwn = async () => (await viewer.open(own as AgentEntry)).agent.client.cancelTask(taskId);
  const cancelAny = (reason: string) =>
    server.post('/operator/cancel', { taskId, reason: reason || undefined });
  async function retry() {
    const { tasks } = await server.post<{ tasks: { retriedAs: string }[] }>('/operator/retry', { taskId });
    location.assign(linkWith({ id: tasks[0]?.retriedAs }));
  }

  return (
    <>
      <div class="row">
        {mayCancel && (
          <Button
            disabled={action.isBusy}
            onClick={({ currentTarget }) => (operate ? ask('cancel') : act(currentTarget, cancelOwn))}
          >
            Cancel task
          </Button>
        )}
        {mayRetry && (
          <Button disabled={action.isBusy} onClick={() => ask('retry')}>
            Retry task
          </Button>
        )}
        {own && (
          <Button
            onClick={() => {
              const named = session.agents.length > 1 ? own : undefined;
              location.assign(
                linkTo('talk', { agent: named?.id, tenant: named?.tenant, context: contextId, task: taskId }),
              );
            }}
          >
            Continue in Talk
          </Button>
        )}
      </div>
      {asking && (asking === 'cancel' ? mayCancel : mayRetry) && (
        <form
          class="confirm panel row"
          onSubmit={(event) => {
            event.preventDefault();
            const reason = String(new FormData(event.currentTarget).get('reason'));
            void act(event.currentTarget, asking === 'cancel' ? () => cancelAny(reason.trim()) : retry);
          }}
        >
          {asking === 'cancel' ? (
            <input
              name="reason"
              class="grow"
              maxLength={1000}
              aria-label="Reason"
              placeholder="Reason, which the caller reads"
              ref={focus}
            />
          ) : (
            <span class="grow">
              A new task goes on from this one as its caller. Finished steps are not run again.
            </span>
          )}
          <button type="submit" class="primary" ref={asking === 'retry' ? focus : undefined}>
            {asking === 'cancel' ? 'Cancel it' : 'Retry it'}
          </button>
          <Button onClick={() => ask(undefined)}>Leave it</Button>
        </form>
      )}
      <ErrorNotice error={action.error} />
    </>
  );
}

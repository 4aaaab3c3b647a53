import { setTimeout as sleep } from 'node:timers/promises';
import { dataOf, outputOf, textOf } from '../../protocol/parts.ts';
import { describeState } from '../../protocol/task-state.ts';
import type { SendMessageResponse } from '../../protocol/types.ts';
import { backoffMs } from '../../support/duration.ts';
import { WITH_TRACE } from '../../support/trace.ts';
import { describeUrl, parseHttpUrl } from '../../support/urls.ts';
import type { CallRecord } from '../journal/format.ts';
import type { AgentRun } from '../run/agent-run.ts';
import { needsCancel } from '../run/stored-task.ts';
import type { Delegated } from '../types.ts';
import type { DelegateClient, DelegationRequest } from './client.ts';
import { GIVE_UP_CANCEL_MS, type KnownDelegation } from './delegated-tasks.ts';
import { RemoteTask } from './remote-task.ts';

function inTrace(client: DelegateClient, { output }: AgentRun): DelegateClient {
  const headers = output.turn?.traced.headers;
  const traceable = client as { [WITH_TRACE]?(headers: object): DelegateClient };
  return (headers && traceable[WITH_TRACE]?.(headers)) ?? client;
}

function onBehalf(client: DelegateClient, { services, task }: AgentRun, audience: string): DelegateClient {
  const own = client as { withBearer?(bearer: () => Promise<string>): DelegateClient };
  if (!own.withBearer) throw new TypeError('onBehalf needs the client that `connect` gives');
  return own.withBearer(() => services.assertionFor(task.owner, audience));
}

function resultOf({ task, message }: SendMessageResponse, { card }: DelegateClient): Delegated {
  if (!task) return { text: textOf(message), data: dataOf(message), message };
  const { state } = task.status;
  if (state === 'TASK_STATE_COMPLETED')
    return { text: outputOf(task).map(textOf).filter(Boolean).join('\n'), data: dataOf(task), task };
  const reason = textOf(task.status.message);
  const error = new Error(
    `The task at ${card.name} ended as ${describeState(state)}${reason && `: ${reason}`}`,
  );
  // Not enumerable, so that a logged error does not carry the task's content.
  throw Object.defineProperty(error, 'task', { value: task });
}

function nameOf({ card }: DelegateClient): CallRecord['entry']['remote'] {
  const url = parseHttpUrl(card.supportedInterfaces?.[0]?.url ?? '');
  return { name: card.name, url: url && describeUrl(url) };
}

function release(run: AgentRun, record: CallRecord): void {
  if (run.delegations.delete(record) && run.delegations.size === 0) run.output.needCleanup(false);
}

/** For a delegation that has timed out, failed or been dropped while the task goes on. If the task ends first, its cleanup takes over. */
async function cancelInBackground(run: AgentRun, record: CallRecord, known: KnownDelegation): Promise<void> {
  const since = record.entry.to ?? Date.now();
  const isOverdue = () => Date.now() - since > GIVE_UP_CANCEL_MS;
  if (!(await run.output.live())) return;
  run.backgroundJobs.set(record, since);
  while (!(await run.services.delegatedTasks.cancel(run.id, record, known, since)) && !isOverdue()) {
    await sleep(backoffMs(since, 250, 5 * 60_000), undefined, { ref: false });
    if (run.journal.stopped) return;
  }
  run.backgroundJobs.delete(record);
  record.entry.canceled = true;
  run.output.save(record);
  release(run, record);
}

/** Has another agent do a task. Its outcome is that task as it ended, or the direct reply. */
export function delegate<Data>(
  run: AgentRun,
  name: string,
  given: DelegateClient,
  request: DelegationRequest,
): Promise<Delegated<Data>> {
  const client = request.onBehalf ? onBehalf(given, run, request.onBehalf.audience) : given;
  const { journal, services } = run;
  const stop = new AbortController();
  return journal.perform({
    kind: 'delegate',
    name,
    waits: true,
    composite: true,
    async start(call) {
      const known = services.delegatedTasks.register(run.id, call.record, client);
      call.entry.remote = nameOf(client);
      if (call.isNew && run.keysFrom !== run.id) call.entry.keysFrom = run.id;
      // A retry takes the delegation over from the failed task.
      if (call.entry.keysFrom === run.id && call.entry.canceled && !call.entry.outcome) {
        call.entry.canceled = undefined;
        run.output.save(call.record);
      }
      if (call.isNew || call.entry.keysFrom) {
        run.delegations.add(call.record);
        run.output.needCleanup(true);
      }
      if (call.entry.order === undefined) run.waits.open(call, { timeoutMs: request.timeoutMs });
      const remote = new RemoteTask(run, call, {
        client: () => inTrace(client, run),
        known,
        request,
        signal: stop.signal,
      });
      return { value: await journal.within(call, () => remote.follow()) };
    },
    result: ({ entry }) => resultOf(entry.outcome?.value as SendMessageResponse, client) as Delegated<Data>,
    closed({ record }) {
      stop.abort();
      if (!record || journal.stopped) return;
      if (needsCancel(record))
        return void cancelInBackground(run, record, services.delegatedTasks.register(run.id, record, client));
      services.delegatedTasks.forget(run.id, record);
      release(run, record);
    },
  });
}

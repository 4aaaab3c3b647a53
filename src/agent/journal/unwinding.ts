import { SpanKind } from '@opentelemetry/api';
import type { TaskReads, Turn } from '../../runtime/driver.ts';
import type { TaskHead } from '../../store/task-store.ts';
import type { Log } from '../../support/log.ts';
import { Traced } from '../../support/trace.ts';
import { type Memos, slotOf } from './journal.ts';
import { AgentRun } from './run.ts';

const LIMIT_MS = 30_000;

/**
 * Cancels what a task has delegated, when it was ended between turns. The clients are in the agent's code, so that
 * is run from the top over the record alone: it writes nothing, and stops wherever the record does.
 */
export async function unwind(
  head: TaskHead,
  {
    store,
    log,
    resumable,
    start,
  }: { store: TaskReads; log: Log; resumable: boolean; start(run: AgentRun): Promise<void> },
): Promise<void> {
  const memos = await store.memos(head.id);
  const ofKind = (kind: keyof Memos) => memos.filter(([key]) => slotOf(key)?.kind === kind);
  const delegations = ofKind('delegate');
  const mayRunAgain = resumable || ofKind('ask').length + ofKind('sleep').length > 0;
  const { input } = (delegations.at(-1)?.[1] ?? {}) as Partial<Memos['delegate']>;
  if (!input || delegations.length <= ofKind('returned').length || !mayRunAgain) return;

  const [ignore, done] = [() => undefined, async () => {}];
  const turn: Turn = {
    ...head,
    ...{
      skill: head.skill,
      input,
      log,
      opening: undefined,
      pendingSend: undefined,
      isResumed: false,
      over: false,
    },
    ...{ end: done, endUntil: done, crash: done, discard: done, loseStore: ignore, confirmLease: ignore },
    writer: {
      add: ignore,
      remember: ignore,
      register: ignore,
      isQueued: () => false,
      flush: async () => true,
    },
    traced: new Traced('turn', SpanKind.INTERNAL, input.trace, { detached: true }),
    refusal: new Error('The task has ended'),
    signal: AbortSignal.timeout(LIMIT_MS),
    withRetry: (call) => call(),
    resume: async () => false,
  };
  const run = Object.assign(new AgentRun(turn, store, ignore), { unwinding: true });
  await run.load();
  await start(run);
}

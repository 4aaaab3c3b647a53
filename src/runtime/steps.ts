import { AsyncLocalStorage } from 'node:async_hooks';
import { v5 } from 'uuid';
import { messageOf } from '../protocol/errors.ts';
import { throughJson } from '../protocol/json.ts';
import type { Turn } from './turn.ts';
import type { Slot } from './turn-memory.ts';

const runningStep = new AsyncLocalStorage<{ turn: Turn; key: string }>();

/** The key of this turn's step that the calling code runs inside. */
export function enclosingStep(turn: Turn): string | undefined {
  const step = runningStep.getStore();
  return step?.turn === turn ? step.key : undefined;
}

type Work<Result> = (step: { key: string }) => Result | Promise<Result>;
type Outcome = Parameters<Slot<'step'>['memo']>[0];

async function commitOutcome(turn: Turn, slot: Slot<'step'>, outcome: Outcome): Promise<void> {
  if (turn.over) throw turn.refusal;
  turn.writer.remember(slot.memo(outcome));
  if (!(await turn.writer.flush())) throw turn.refusal;
}

/**
 * Resolves only once the outcome is committed. A failure is recorded too, so that an agent which
 * caught it takes the same path in later turns.
 */
export async function runStep<Result>(turn: Turn, name: string, work: Work<Result>): Promise<Result> {
  const slot = turn.memory.slot('step', name, enclosingStep(turn));
  if (slot.recorded) {
    if (!('error' in slot.recorded)) return slot.recorded.result as Result;
    throw Object.assign(new Error(slot.recorded.error.message), { name: slot.recorded.error.name });
  }
  let result: Result;
  try {
    const key = v5(JSON.stringify([turn.id, slot.key]), v5.URL);
    result = throughJson(await runningStep.run({ turn, key: slot.key }, work, { key }));
  } catch (error) {
    if (!turn.over) turn.log.warn({ err: error, taskId: turn.id, step: name }, 'a step failed');
    const failure = { name: error instanceof Error ? error.name : 'Error', message: messageOf(error) };
    await commitOutcome(turn, slot, { error: failure });
    throw error;
  }
  await commitOutcome(turn, slot, { result });
  return result;
}

import { AsyncLocalStorage } from 'node:async_hooks';
import { v5 } from 'uuid';
import { messageOf } from '../protocol/errors.ts';
import { isRecord, throughJson } from '../protocol/json.ts';
import type { Turn } from './turn.ts';
import type { Slot } from './turn-memory.ts';

const runningStep = new AsyncLocalStorage<{ turn: Turn; key: string }>();

/** The key of this turn's step that the calling code runs inside. */
export function enclosingStep(turn: Turn): string | undefined {
  const step = runningStep.getStore();
  return step?.turn === turn ? step.key : undefined;
}

type Work = (step: { key: string }) => unknown;
type Outcome = Parameters<Slot<'step'>['memo']>[0];

/** Fields such as `code` are kept. Objects are not: those of HTTP libraries hold credentials. */
function recordOf(error: unknown) {
  const fields = Object.entries(isRecord(error) ? error : {}).filter(([, value]) =>
    ['string', 'number', 'boolean'].includes(typeof value),
  );
  return {
    ...Object.fromEntries(fields),
    name: error instanceof Error ? error.name : 'Error',
    message: messageOf(error),
  };
}

async function perform(turn: Turn, slot: Slot<'step'>, name: string, work: Work): Promise<Outcome> {
  let outcome: Outcome;
  try {
    const key = v5(JSON.stringify([turn.id, slot.key]), v5.URL);
    outcome = { result: throughJson(await runningStep.run({ turn, key: slot.key }, work, { key })) };
  } catch (error) {
    if (!turn.over) turn.log.warn({ err: error, taskId: turn.id, step: name }, 'a step failed');
    outcome = { error: recordOf(error) };
  }
  if (turn.over) throw turn.refusal;
  turn.writer.remember(slot.memo(outcome));
  if (!(await turn.writer.flush())) throw turn.refusal;
  return outcome;
}

/** Settles only once the outcome is committed, and from that record, so that every turn sees the same. */
export async function runStep<Result>(turn: Turn, name: string, work: Work): Promise<Result> {
  const slot = turn.memory.slot('step', name, enclosingStep(turn));
  const outcome = slot.recorded ?? (await perform(turn, slot, name, work));
  await turn.memory.inOrder(slot);
  if ('error' in outcome) throw Object.assign(new Error(outcome.error.message), outcome.error);
  return outcome.result as Result;
}

import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { v5 } from 'uuid';
import * as z from 'zod';
import { messageOf } from '../../protocol/errors.ts';
import { isRecord, throughJson } from '../../support/json.ts';
import { checkedAsIs } from '../outputs.ts';
import type { Slot } from './journal.ts';
import { refusalOf, suspend } from './questions.ts';
import type { AgentRun } from './run.ts';

const runningStep = new AsyncLocalStorage<{ run: AgentRun; key: string }>();

/** The key of this turn's step that the calling code runs inside. */
export function enclosingStep(run: AgentRun): string | undefined {
  const step = runningStep.getStore();
  return step?.run === run ? step.key : undefined;
}

const retrySchema = z.strictObject({
  attempts: z.int().min(1),
  delayMs: z.number().min(0).default(1000),
  maxDelayMs: z
    .number()
    .min(0)
    .max(2 ** 31 - 1)
    .default(30_000),
  when: z
    .custom<(error: unknown) => boolean>((value) => typeof value === 'function', {
      error: 'expected a function',
    })
    .optional(),
});

const NO_RETRY = retrySchema.parse({ attempts: 1 });

export function readRetryPolicy(given: unknown): z.output<typeof retrySchema> {
  return given === undefined ? NO_RETRY : checkedAsIs(retrySchema, given, 'retry policy');
}

export interface Step {
  name: string;
  /** The key of the slot that it belongs to. By default, that of the step it is called in. */
  parent?: string;
  work(step: { key: string; attempt: number }): unknown;
  retry: z.output<typeof retrySchema>;
}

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

/** The same in every attempt and turn. */
export function keyOf(run: AgentRun, slot: { key: string }): string {
  return v5(JSON.stringify([run.turn.id, slot.key]), v5.URL);
}

async function attemptAll(run: AgentRun, slot: Slot<'step'>, { name, work, retry }: Step): Promise<Outcome> {
  const key = keyOf(run, slot);
  const from = Date.now();
  for (let attempt = 1; ; attempt++) {
    // A process that wakes from a pause must not begin work that another has taken over.
    const confirmed = run.turn.confirmLease();
    if (confirmed) await confirmed;
    if (run.turn.over) throw run.turn.refusal;
    let succeeded = false;
    try {
      const result = await runningStep.run({ run, key: slot.key }, work, { key, attempt });
      succeeded = true;
      return { result: throughJson(result), from, to: Date.now(), attempts: attempt };
    } catch (error) {
      if (run.turn.over) throw run.turn.refusal;
      run.turn.log.warn({ err: error, taskId: run.turn.id, step: name, attempt }, 'a step failed');
      if (succeeded || attempt >= retry.attempts || retry.when?.(error) === false)
        return { error: recordOf(error), from, to: Date.now(), attempts: attempt };
    }
    await sleep(Math.min(retry.delayMs * 2 ** Math.min(attempt - 1, 32), retry.maxDelayMs), undefined, {
      signal: run.turn.signal,
    });
  }
}

async function perform(run: AgentRun, slot: Slot<'step'>, step: Step): Promise<Outcome> {
  const outcome = await attemptAll(run, slot, step);
  if (run.turn.over) throw run.turn.refusal;
  run.turn.writer.remember(slot.memo(outcome));
  if (!(await run.turn.writer.flush())) throw run.turn.refusal;
  return outcome;
}

/** Settles only once the outcome is committed, and from that record, so that every turn sees the same. */
async function runStep<Result>(run: AgentRun, step: Step): Promise<Result> {
  const slot = run.memory.slot('step', step.name, step.parent ?? enclosingStep(run));
  if (run.unwinding && !slot.recorded) return suspend();
  const outcome = slot.recorded ?? (await perform(run, slot, step));
  await run.memory.inOrder(slot);
  if ('error' in outcome) throw Object.assign(new Error(outcome.error.message), outcome.error);
  return outcome.result as Result;
}

export function startStep<Result>(run: AgentRun, step: Step): Promise<Result> {
  return refusalOf(run) ?? run.activities.track(runStep<Result>(run, step));
}

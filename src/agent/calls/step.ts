import { setImmediate as nextTick, setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { messageOf } from '../../protocol/errors.ts';
import { shorten } from '../../support/text.ts';
import type { Call } from '../journal/call.ts';
import { recordError } from '../journal/errors.ts';
import { forgetFailure, isCausedBy } from '../journal/failures.ts';
import { type EarlierAttempt, type Entry, idempotencyKey, type Outcome } from '../journal/format.ts';
import { CallScope } from '../journal/scope.ts';
import { checkedAsIs, functionSchema } from '../outputs.ts';
import type { AgentRun } from '../run/agent-run.ts';

const retrySchema = z.strictObject({
  attempts: z.int().min(1),
  delayMs: z.number().min(0).default(1000),
  maxDelayMs: z
    .number()
    .min(0)
    .max(2 ** 31 - 1)
    .default(30_000),
  when: functionSchema<(error: unknown) => boolean>().optional(),
});

const NO_RETRY = retrySchema.parse({ attempts: 1 });

export function readRetryPolicy(given: unknown): z.output<typeof retrySchema> {
  return given === undefined ? NO_RETRY : checkedAsIs(retrySchema, given, 'retry policy');
}

export interface Step {
  name: string;
  work(step: { key: string; attempt: number }, call: Call): unknown;
  retry: z.output<typeof retrySchema>;
  /** Ends the retries. By default, the run's. */
  signal?: AbortSignal;
}

/** JSON would turn bytes into an object with a field for each, or into nothing. They become base64, which model APIs take. */
export function asJson(result: unknown): unknown {
  const text = JSON.stringify(result, (_key, value) =>
    value instanceof Uint8Array || value instanceof ArrayBuffer
      ? Buffer.from(value as Uint8Array).toString('base64')
      : value,
  );
  return text === undefined ? undefined : JSON.parse(text);
}

/** Whether neither of two branches encloses the other. */
const areSiblings = (one: string, other: string) =>
  one !== '' && other !== '' && !`${one}.`.startsWith(`${other}.`) && !`${other}.`.startsWith(`${one}.`);

/** One attempt at a step, and the calls inside it. */
class Attempt {
  readonly scope: CallScope;
  readonly #call: Call;
  /** The inner calls that failed, each with how many calls the step had made by then. */
  readonly #failures: { call: Call; callsMade: number }[] = [];
  readonly #calls: Pick<Call, 'branch'>[];
  #wake: (() => void) | undefined;

  constructor(call: Call) {
    this.#call = call;
    this.scope = new CallScope(call.record.children, call.record);
    this.#calls = this.scope.calls = [];
  }

  readonly onDelivered = (call: Call) => {
    if (call.entry.outcome?.error) this.#failures.push({ call, callsMade: this.#calls.length });
    this.#wake?.();
  };

  /**
   * Lets the inner calls finish, so that none runs twice at once. The next attempt repeats those that made this one fail:
   * the ones whose error was thrown on, and the ones after which their branch made no other call. It replays the rest.
   */
  async prepareRetry(run: AgentRun, error: unknown): Promise<void> {
    const callsMade = this.#calls.length;
    for (await nextTick(); this.#call.children.size > 0; await nextTick())
      await new Promise<void>((wake) => (this.#wake = wake));
    this.scope.closed = true;
    for (const { call, callsMade: madeBefore } of this.#failures) {
      const wasHandled = this.#calls
        .slice(madeBefore, callsMade)
        .some(({ branch }) => !areSiblings(branch, call.branch));
      if (!wasHandled || isCausedBy(error, call.error))
        forgetFailure(call.record, (record) => run.output.save(record));
    }
  }
}

const MAX_EARLIER_ATTEMPTS = 10;

function keepAttempt(entry: Entry, ending?: EarlierAttempt): void {
  const attempt = { from: entry.attemptAt ?? entry.from, ...ending };
  entry.earlier = [...(entry.earlier ?? []), attempt].slice(-MAX_EARLIER_ATTEMPTS);
}

/** Records when an attempt begins that is not the step's first. */
function beginAgain({ output, task }: AgentRun, { entry, record }: Call, attempt: number): void {
  // A delegation takes up its wait in every turn, which is no new attempt.
  if (attempt === 1 && record.parent?.kind === 'delegate') return;
  if (attempt === 1 && task.isRetry && entry.retryAt === undefined) keepAttempt(entry);
  Object.assign(entry, { attemptAt: Date.now(), retryAt: undefined });
  output.save(record);
}

async function attemptAll(run: AgentRun, call: Call, { name, work, retry, signal }: Step): Promise<Outcome> {
  const { journal, log } = run;
  const keysFrom = call.record.parent?.entry.keysFrom ?? run.keysFrom;
  if (call.mustBeStoredFirst && call.isNew) await run.store(call.record);
  for (let attempt = 1; ; attempt++) {
    // A process that wakes from a pause must not begin work that another has taken over.
    const confirmed = run.output.isLive && run.output.turn?.confirmLease();
    if (confirmed) await confirmed;
    if (journal.stopped) return {};
    const current = new Attempt(call);
    call.entry.attempts = attempt;
    if (attempt > 1 || !call.isNew) beginAgain(run, call, attempt);
    const given = {
      // Made on demand, since it takes a hash and many steps never read it.
      get key() {
        return idempotencyKey(keysFrom, call.record.key);
      },
      attempt,
    };
    let succeeded = false;
    try {
      const result = await journal.within(call, () => work(given, call), current);
      succeeded = true;
      return { value: asJson(result) };
    } catch (error) {
      if (journal.stopped || signal?.aborted) return { error: recordError(error) };
      log.warn({ err: error, taskId: run.id, step: name, attempt }, 'a step failed');
      if (succeeded || attempt >= retry.attempts || retry.when?.(error) === false)
        return { error: recordError(error) };
      const failure = { to: Date.now(), error: shorten(messageOf(error), 1000) };
      await current.prepareRetry(run, error);
      keepAttempt(call.entry, failure);
    }
    const delayMs = Math.min(retry.delayMs * 2 ** Math.min(attempt - 1, 32), retry.maxDelayMs);
    call.entry.retryAt = Date.now() + delayMs;
    run.output.save(call.record);
    await sleep(delayMs, undefined, { signal: signal ?? run.signal });
  }
}

export function step<Result>(run: AgentRun, given: Step): Promise<Result> {
  return run.journal.perform({
    kind: 'step',
    name: given.name,
    start: (call) => attemptAll(run, call, given),
  });
}

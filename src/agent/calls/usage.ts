import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { idempotencyKey } from '../journal/format.ts';
import { checkedAsIs } from '../outputs.ts';
import type { AgentRun } from '../run/agent-run.ts';

/** Providers leave out a count that they do not know, and frameworks add fields of their own. */
const count = z.union([z.int().min(0), z.nan()], { error: 'expected a whole number of tokens' }).nullish();
const tokensSchema = z.object({
  inputTokens: count,
  outputTokens: count,
  model: z.string().max(256).optional(),
});

/**
 * Counts a model call once. A report's key is its place in the code and its numbers, so a replay repeats the key. But a step
 * or stream that has made no inner call has done the work itself, and really pays again each time that it runs.
 */
export function reportUsage(run: AgentRun, given: unknown): void {
  const { inputTokens, outputTokens, model } = checkedAsIs(tokensSchema, given, 'tokens for task.usage');
  const { journal, task, services } = run;
  const { scope, parent } = journal.context;
  const tokens = { inputTokens: inputTokens || 0, outputTokens: outputTokens || 0, model };
  const report = `${scope.key}/usage:${JSON.stringify(tokens)}`;
  const occurrence = parent && !scope.hasCalls ? randomUUID() : scope.count(report);
  if (journal.expectsMore) return;
  const usage = {
    ...tokens,
    agent: task.agent,
    owner: task.owner,
    key: idempotencyKey(run.id, `${report}#${occurrence}`),
  };
  run.output.alongside(() => services.metering.add(usage));
}

/** The name is kept through the journal, and the message is for the caller to read. */
export const BUDGET_EXCEEDED = 'BudgetExceededError';

export async function checkBudget(run: AgentRun): Promise<void> {
  const { journal, output, services, task } = run;
  if (!services.metering.hasBudget || journal.expectsMore) return;
  await output.commit();
  const refusal = await output.turn?.withRetry(() => services.metering.refusalFor(task.input.caller));
  if (refusal) throw Object.assign(new Error(refusal), { name: BUDGET_EXCEEDED });
}

/** The budget's refusal, if that is what the error comes from. A framework may have wrapped it. */
export function budgetRefusalIn(error: unknown, depth = 0): string | undefined {
  if (!(error instanceof Error) || depth > 10) return undefined;
  return error.name === BUDGET_EXCEEDED ? error.message : budgetRefusalIn(error.cause, depth + 1);
}

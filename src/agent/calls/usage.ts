import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { budgetRefusalKey, idempotencyKey, type ReportedTokens, TOKENS_PREFIX } from '../journal/format.ts';
import type { Journal } from '../journal/journal.ts';
import { checkedAsIs } from '../outputs.ts';
import type { AgentRun } from '../run/agent-run.ts';

/** Providers leave out a count that they do not know, and frameworks add fields of their own. */
const count = z.union([z.int().min(0), z.nan()], { error: 'expected a whole number of tokens' }).nullish();
const tokensSchema = z
  .object({
    inputTokens: count,
    outputTokens: count,
    model: z.string().max(256).optional(),
  })
  .refine((given) => 'inputTokens' in given || 'outputTokens' in given, {
    error: 'expected inputTokens or outputTokens',
  });

/**
 * Whether the code has just called a model itself, and is not passing on the recorded result of an inner call. That is so in
 * a step or a stream that has made no inner call, and in a step that has waited for something else since its last.
 */
function followsOwnWork({ context: { scope, parent }, isImmediate }: Journal): boolean {
  return parent !== undefined && (!scope.hasCalls || (parent.spec.kind === 'step' && !isImmediate));
}

/** A report is stored once for each key. A replay makes the same key, and work that really runs again makes a new one. */
export function reportUsage(run: AgentRun, given: unknown): void {
  const { inputTokens, outputTokens, model } = checkedAsIs(tokensSchema, given, 'tokens for task.usage');
  const { journal, task, services } = run;
  const { scope } = journal.context;
  const tokens = { inputTokens: inputTokens || 0, outputTokens: outputTokens || 0, model };
  const report = `${scope.key}/usage:${JSON.stringify(tokens)}`;
  const occurrence = followsOwnWork(journal) ? randomUUID() : scope.count(report);
  if (journal.expectsMore) return;
  const usage = {
    ...tokens,
    agent: task.agent,
    owner: task.owner,
    key: idempotencyKey(run.id, `${report}#${occurrence}`),
  };
  run.output.alongside(() => services.metering.add(usage));
  run.output.remember([TOKENS_PREFIX + usage.key, { call: scope.key, ...tokens } satisfies ReportedTokens]);
}

/** The name is kept through the journal, and the message is for the caller to read. */
const BUDGET_EXCEEDED = 'BudgetExceededError';

/** Outside a step, a refusal is remembered, so that a later turn takes the same path. */
export async function checkBudget(run: AgentRun): Promise<void> {
  const { journal, output, services, task, memos } = run;
  const { scope, inStep } = journal.context;
  const key = budgetRefusalKey(scope.key, scope.count('budget'));
  let refusal = inStep ? undefined : (memos.get(key) as { refusal: string } | undefined)?.refusal;
  if (!refusal && services.metering.hasBudget && !journal.expectsMore) {
    await output.commit();
    refusal = output.turn && (await run.withStore(() => services.metering.refusalFor(task.input.caller)));
    if (refusal && !inStep) output.remember([key, { refusal }]);
  }
  if (refusal) throw Object.assign(new Error(refusal), { name: BUDGET_EXCEEDED });
}

/** The budget's refusal, if that is what the error comes from. A framework may have wrapped it. */
export function budgetRefusalIn(error: unknown, depth = 0): string | undefined {
  if (!(error instanceof Error) || depth > 10) return undefined;
  return error.name === BUDGET_EXCEEDED ? error.message : budgetRefusalIn(error.cause, depth + 1);
}

import formatDuration from 'ms';
import { type Caller, ownerOf } from '../protocol/service.ts';
import type { NewUsage, UsageStore } from '../store/usage-store.ts';

export interface Budget {
  tokens?: number;
  /** In milliseconds. */
  period: number;
  callers: Record<string, number>;
}

/** Stores the tokens that tasks report, and holds callers to their budgets. */
export class Metering {
  readonly #store: UsageStore;
  readonly #budget: Budget | undefined;
  readonly #onCounted: (usage: NewUsage) => void;

  constructor(store: UsageStore, budget: Budget | undefined, onCounted: (usage: NewUsage) => void) {
    this.#store = store;
    this.#budget = budget;
    this.#onCounted = onCounted;
  }

  get hasBudget(): boolean {
    return this.#budget !== undefined;
  }

  async add(usage: NewUsage): Promise<void> {
    if (await this.#store.add(usage)) this.#onCounted(usage);
  }

  /** Says so if the caller has used up its budget, which covers every agent and tenant. */
  async refusalFor(caller: Caller): Promise<string | undefined> {
    if (!this.#budget) return undefined;
    const { tokens, period, callers } = this.#budget;
    const limit = Object.hasOwn(callers, caller.id) ? callers[caller.id] : tokens;
    if (limit === undefined) return undefined;
    const totals = await this.#store.totals({ owner: ownerOf(caller), since: Date.now() - period });
    const used = totals.reduce((sum, { inputTokens, outputTokens }) => sum + inputTokens + outputTokens, 0);
    if (used < limit) return undefined;
    return `The caller has used its budget of ${limit} tokens in ${formatDuration(period, { long: true })}`;
  }
}

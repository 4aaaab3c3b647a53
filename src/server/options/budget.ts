import * as z from 'zod';
import { wholeNumber } from '../../support/whole-number.ts';
import { duration, text } from './values.ts';

/** How many model tokens a caller may use, input and output together. */
export interface BudgetOptions {
  /** For each caller that `callers` does not list. */
  tokens?: number;
  /** How far back usage counts: milliseconds, or text such as `30 days`. It is one day by default. */
  period?: number | string;
  /** By caller id. */
  callers?: Record<string, number>;
}

const tokens = wholeNumber(0, Number.MAX_SAFE_INTEGER);

export const budgetSchema = z
  .strictObject({
    tokens: tokens.optional(),
    period: duration.prefault('1 day'),
    callers: z.record(text, tokens).default({}),
  })
  .optional()
  .describe('How many model tokens a caller may use.');

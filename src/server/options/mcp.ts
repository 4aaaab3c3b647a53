import * as z from 'zod';
import { wholeNumber } from '../../support/whole-number.ts';
import { orOff } from './values.ts';

export interface McpOptions {
  /** How long a tool call waits for a task before it gives a handle. */
  waitMs?: number;
}

export const mcpSchema = orOff(
  z.strictObject({
    waitMs: wholeNumber(0, 3600_000)
      .default(30_000)
      .describe('How long a tool call waits for a task before it gives a handle.'),
  }),
);

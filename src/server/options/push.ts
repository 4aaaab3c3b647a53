import * as z from 'zod';
import { isAllowEntry } from '../../push/address-guard.ts';
import { wholeNumber } from '../../support/whole-number.ts';
import { oneOrMany, orOff, text } from './values.ts';

export interface PushOptions {
  /** Private addresses, ranges and host names that webhooks may use. */
  allow?: string[];
  /** Webhooks are stored encrypted with the first, and read with any. Without them, a SQLite store gets a generated key. */
  encryptionKeys?: string | string[];
  timeoutMs?: number;
  /** For how long a webhook that keeps failing is retried. */
  giveUpAfterMs?: number;
  /** For 1.0 webhooks. */
  contentType?: 'application/a2a+json' | 'application/json';
}

export const allowedAddresses = z
  .array(
    text
      .trim()
      .refine(isAllowEntry, { error: 'expected an address, a range such as 10.0.0.0/8, or a host name' }),
  )
  .default([]);

export const pushSchema = orOff(
  z.strictObject({
    allow: allowedAddresses,
    encryptionKeys: oneOrMany(
      z.string().trim().min(32, { error: 'needs at least 32 random characters' }),
    ).optional(),
    timeoutMs: wholeNumber(1, 600_000).default(10_000),
    giveUpAfterMs: wholeNumber(0).default(24 * 60 * 60_000),
    contentType: z.enum(['application/a2a+json', 'application/json']).default('application/a2a+json'),
  }),
);

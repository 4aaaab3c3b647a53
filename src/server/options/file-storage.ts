import * as z from 'zod';
import { MAX_LINK_MS } from '../../files/links.ts';
import { wholeNumber } from '../../support/whole-number.ts';
import { allowedAddresses } from './push.ts';
import { flag, httpUrl, secret, text } from './values.ts';

/** Where files are kept, and their limits. */
export interface FileOptions {
  /** Where files are kept. By default, beside the store. */
  folder?: string;
  /** A bucket of S3 or of a compatible server, in place of a folder. */
  s3?: {
    endpoint: string;
    bucket: string;
    prefix?: string;
    region?: string;
    accessKeyId: string;
    secretAccessKey: string;
    sessionToken?: string;
  };
  /** Whether callers may upload files. */
  uploads?: boolean;
  /** The size of one file. It is 5 GiB by default. */
  maxFileBytes?: number;
  /** The size of all of one caller's files together, uploads and results. It is 50 GiB by default. */
  maxCallerBytes?: number;
  /** An upload that no task has used is deleted after this long. */
  unusedMs?: number;
  /** Whether the URLs that callers and webhooks are sent are signed links, which need no credentials. */
  signUrls?: boolean;
  /** How long a signed link lasts. It is one hour by default. */
  linkMs?: number;
  /** Private addresses, ranges and host names that `task.open` may fetch from. */
  allow?: string[];
}

const GIB = 1024 ** 3;

const s3 = z.strictObject({
  endpoint: httpUrl.refine((url) => !/[?#@]/.test(url), {
    error: 'must have no query, fragment or credentials',
  }),
  bucket: z.string().regex(/^\w[\w.-]*$/, { error: "expected a bucket's name" }),
  prefix: z
    .string()
    .regex(/^([\w-][\w.-]*\/)*[\w-]*$/, { error: 'expected a path such as agents/files/' })
    .default(''),
  region: secret.default('us-east-1'),
  accessKeyId: secret,
  secretAccessKey: secret,
  sessionToken: secret.optional(),
});

export const filesSchema = z
  .strictObject({
    folder: text.optional(),
    s3: s3.optional(),
    uploads: flag.default(true),
    maxFileBytes: wholeNumber(1, 1024 * GIB).default(5 * GIB),
    maxCallerBytes: wholeNumber(1, Number.MAX_SAFE_INTEGER).default(50 * GIB),
    unusedMs: wholeNumber(1, 365 * 24 * 3600_000).default(24 * 3600_000),
    signUrls: flag.default(false),
    linkMs: wholeNumber(1, MAX_LINK_MS).default(3600_000),
    allow: allowedAddresses,
  })
  .refine(({ folder, s3 }) => !folder || !s3, { error: 'takes folder or s3, but not both' })
  .prefault({});

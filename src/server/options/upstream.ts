import * as z from 'zod';
import type { UpstreamSettings } from '../../adapters/gateway/upstream.ts';
import { scopes } from '../../agent/define-agent.ts';
import type { OAuthOptions } from '../../client/options.ts';
import { BINDINGS, type BindingName } from '../../protocol/binding-names.ts';
import { STABLE_VERSIONS, type Version } from '../../protocol/version-names.ts';
import { parseUrl } from '../../support/urls.ts';
import { wholeNumber } from '../../support/whole-number.ts';
import { readJsonFile, readTextFile } from './files.ts';
import { flag, httpUrl, oneOrMany, secret, text } from './values.ts';

/** A remote agent to serve as one of ours. */
export interface UpstreamOptions {
  /** The agent's address, or its card's. */
  url: string;
  bearer?: string;
  apiKey?: string;
  basic?: { username: string; password: string };
  oauth?: OAuthOptions;
  headers?: Record<string, string>;
  /** PEM files. */
  tls?: { caFile?: string; certFile?: string; keyFile?: string };
  /** The file or URL of a JWK or key set, one of whose keys must have signed the card. */
  trustedKeys?: string;
  /** Other origins at which the card's interfaces may be called. */
  trustedOrigins?: string[];
  bindings?: BindingName[];
  versions?: Version[];
  base64Twice?: boolean;
  /** Names the caller to the upstream in `X-Forwarded-User`. */
  forwardIdentity?: boolean;
  /** Calls the upstream as each caller, with an assertion that this server signs, in place of the credentials above. */
  onBehalf?: { audience: string };
  /** Holds each artifact's chunks of text as one part. */
  join?: boolean;
  /** Paths such as `/downloads/`. A file that the upstream names under one is copied, so that callers need not reach it. */
  filePaths?: string[];
  cardRefreshMs?: number;
  /** The longest wait for an answer. */
  idleTimeoutMs?: number;
  /** For how long a running task is followed through an outage before it fails. */
  reconnectTimeoutMs?: number;
}

export const upstreamSchema = z.strictObject({
  url: httpUrl.refine((url) => !parseUrl(url)?.username, {
    error: 'must have no credentials. Give them as basic',
  }),
  scopes: scopes.optional(),
  bearer: secret.optional(),
  apiKey: secret.optional(),
  basic: z.strictObject({ username: text, password: text }).optional(),
  oauth: z
    .strictObject({
      clientId: text,
      clientSecret: text,
      issuer: httpUrl.optional(),
      tokenUrl: httpUrl.optional(),
      scopes: scopes.optional(),
      audience: text.optional(),
      resource: text.optional(),
      parameters: z.record(text, text).optional(),
    })
    .optional(),
  headers: z
    .record(
      z.string().regex(/^[\w-]+$/),
      z
        .string()
        .trim()
        .regex(/^[ -~]*$/, { error: 'must be printable ASCII on one line' }),
    )
    .optional(),
  tls: z
    .strictObject({ caFile: text.optional(), certFile: text.optional(), keyFile: text.optional() })
    .refine(({ certFile, keyFile }) => !certFile === !keyFile, { error: 'certFile and keyFile go together' })
    .optional(),
  trustedKeys: text.optional(),
  trustedOrigins: oneOrMany(httpUrl.transform((url) => new URL(url).origin)).optional(),
  bindings: oneOrMany(z.enum(BINDINGS)).optional(),
  versions: oneOrMany(z.enum(STABLE_VERSIONS)).optional(),
  base64Twice: flag.optional(),
  forwardIdentity: flag.default(false),
  onBehalf: z.strictObject({ audience: text }).optional(),
  join: flag.default(false),
  filePaths: z
    .array(z.string().regex(/^\/[\w./~-]*$/, { error: 'expected a path such as /downloads/' }))
    .default([]),
  cardRefreshMs: wholeNumber(10).default(60_000),
  idleTimeoutMs: wholeNumber(1).default(120_000),
  reconnectTimeoutMs: wholeNumber(1).default(600_000),
});

export type UpstreamEntry = z.output<typeof upstreamSchema>;

export const isUrl = (fileOrUrl: string) => /^https?:\/\//.test(fileOrUrl);

/** Reads the files that the entry names. */
export function upstreamSettingsOf(entry: UpstreamEntry): UpstreamSettings {
  const {
    url,
    scopes: _scopes,
    forwardIdentity,
    onBehalf,
    join,
    filePaths,
    cardRefreshMs,
    reconnectTimeoutMs,
    tls,
    trustedKeys,
    ...connect
  } = entry;
  const [ca, cert, key] = [tls?.caFile, tls?.certFile, tls?.keyFile].map(
    (file) => file && readTextFile(file, 'the PEM file'),
  );
  const keys =
    trustedKeys && !isUrl(trustedKeys) ? (readJsonFile(trustedKeys, 'the key set') as object) : trustedKeys;
  return {
    url,
    forwardIdentity,
    onBehalf,
    join,
    filePaths,
    cardRefreshMs,
    reconnectTimeoutMs,
    connect: { ...connect, tls: tls && { ca, cert, key }, trustedKeys: keys },
  };
}

import { basename, dirname, join } from 'node:path';
import * as z from 'zod';
import { Authenticator } from '../auth/authenticator.ts';
import { type GeneratedToken, generatedToken } from '../auth/generated-token.ts';
import { type JwtOptions, jwtVerifier } from '../auth/jwt.ts';
import { apiKeyVerifier, tokenVerifier } from '../auth/static-secrets.ts';
import { quote } from '../protocol/errors.ts';
import { IN_MEMORY } from '../store/sqlite/open.ts';
import { httpUrl, oneOrMany, secret, text } from './option-values.ts';

export interface AuthOptions {
  /** Bearer tokens, by caller id. */
  tokens?: Record<string, string>;
  /** Keys for the `X-API-Key` header, by caller id. */
  apiKeys?: Record<string, string>;
  /** The issuer, or issuers, whose signed tokens are accepted. The caller's id is the token's `sub`. */
  jwt?: JwtOptions | JwtOptions[];
}

const secretsByCaller = z.record(text, secret).superRefine((secrets, context) => {
  const holders = new Map<string, string>();
  for (const [id, value] of Object.entries(secrets)) {
    const other = holders.get(value);
    if (other)
      context.addIssue({ code: 'custom', path: [id], message: `has the same secret as ${quote(other)}` });
    holders.set(value, id);
  }
  if (holders.size === 0) context.addIssue({ code: 'custom', message: 'must name at least one caller' });
});

const issuers = oneOrMany(z.strictObject({ issuer: text, audience: text, jwksUrl: httpUrl })).refine(
  (list) => new Set(list.map(({ issuer }) => issuer)).size === list.length,
  { error: 'names an issuer twice' },
);

export const authSchema = z.union(
  [
    z.literal('none'),
    z
      .strictObject({
        tokens: secretsByCaller.optional().describe('Bearer tokens, by caller id.'),
        apiKeys: secretsByCaller.optional().describe('Keys for the X-API-Key header, by caller id.'),
        jwt: issuers.optional().describe('Issuers whose signed tokens are accepted.'),
      })
      .refine((auth) => Object.values(auth).some(Boolean), {
        error: 'needs a way to authenticate, or "none"',
      }),
  ],
  { error: 'expected "none", or ways to authenticate such as tokens' },
);

/** The caller who holds the generated token. */
const OWNER = 'owner';

/** Named after the store, so that whatever keeps the store out of a repository is likely to keep it out too. */
function tokenFileOf(store: string): string {
  return basename(dirname(store)) === '.tasuki' ? join(dirname(store), 'token') : `${store}.token`;
}

export function setUpAuthentication(
  auth: z.output<typeof authSchema> | undefined,
  store: string,
): { authenticator: Authenticator; generated?: GeneratedToken } {
  if (auth === 'none') return { authenticator: new Authenticator([]) };
  if (auth === undefined) {
    const generated = generatedToken(store === IN_MEMORY ? undefined : tokenFileOf(store));
    return { authenticator: new Authenticator([tokenVerifier({ [OWNER]: generated.token })]), generated };
  }
  const verifiers = [
    auth.tokens && tokenVerifier(auth.tokens),
    auth.apiKeys && apiKeyVerifier(auth.apiKeys),
    auth.jwt && jwtVerifier(auth.jwt),
  ];
  return { authenticator: new Authenticator(verifiers.filter((verifier) => verifier !== undefined)) };
}

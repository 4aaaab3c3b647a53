import * as z from 'zod';
import { scopes } from '../../agent/define-agent.ts';
import type { CustomVerifier } from '../../auth/custom.ts';
import { type JwtOptions, type OidcOptions, TENANT_PLACEHOLDER } from '../../auth/jwt.ts';
import { quote } from '../../protocol/errors.ts';
import { securityScheme } from '../../protocol/security-schemas.ts';
import { httpUrl, oneOrMany, secret, text } from './values.ts';

type SecretsByCaller = Record<string, string | { secret: string; scopes?: string[] }>;

export interface AuthOptions {
  /** Bearer tokens, by caller id. */
  tokens?: SecretsByCaller;
  /** Keys for the `X-API-Key` header, by caller id. */
  apiKeys?: SecretsByCaller;
  /** Passwords for HTTP Basic, by user name. */
  basic?: SecretsByCaller;
  /** The issuer, or issuers, whose signed tokens are accepted. The caller's id is the token's `sub`. */
  jwt?: JwtOptions | JwtOptions[];
  /** The same, for issuers whose keys are found by OpenID Connect discovery. */
  oidc?: OidcOptions | OidcOptions[];
  /** Accepts client certificates that an authority in `caFile` signed. `scopes` are by caller id. Needs `tls`. */
  mtls?: { caFile: string; scopes?: Record<string, string[]> };
  custom?: CustomVerifier;
}

function byCaller(value: z.ZodString) {
  const entry = z.union(
    [
      value.transform((given) => ({ secret: given })),
      z.strictObject({ secret: value, scopes: scopes.optional() }),
    ],
    {
      error: ({ input }) =>
        input === undefined || input === null ? 'is required' : 'expected a secret, or one with scopes',
    },
  );
  return z
    .record(text, entry)
    .refine((entries) => Object.keys(entries).length > 0, { error: 'must name at least one caller' });
}

const uniqueSecrets = byCaller(secret).superRefine((secrets, context) => {
  const holders = new Map<string, string>();
  for (const [id, entry] of Object.entries(secrets)) {
    const other = entry?.secret && holders.get(entry.secret);
    if (other)
      context.addIssue({ code: 'custom', path: [id], message: `has the same secret as ${quote(other)}` });
    holders.set(entry?.secret, id);
  }
});

const passwords = byCaller(text).refine((users) => !Object.keys(users).some((user) => user.includes(':')), {
  error: 'a user name cannot have a colon',
});

const claims = {
  audience: oneOrMany(text),
  audienceClaim: text.optional().describe('The claim that names the audience, aud by default.'),
  scopeClaims: oneOrMany(text).optional().describe("The claims whose values are the caller's scopes."),
  allowedTenants: oneOrMany(text.regex(/^[\w.-]+$/, { error: "expected a tenant's id" }))
    .optional()
    .describe(`The ids that may stand for ${TENANT_PLACEHOLDER} in the issuer.`),
};

const tenantsGoTogether = z.refine<Pick<OidcOptions, 'issuer' | 'allowedTenants'>>(
  ({ issuer, allowedTenants }) => issuer.includes(TENANT_PLACEHOLDER) === (allowedTenants !== undefined),
  { error: `allowedTenants and an issuer with ${TENANT_PLACEHOLDER} go together` },
);

const oidc = z.strictObject({ issuer: httpUrl, ...claims }).check(tenantsGoTogether);

const jwt = z
  .strictObject({
    issuer: text,
    ...claims,
    jwksUrl: httpUrl.optional(),
    jwksFile: text.optional().describe('In place of jwksUrl: a file with a key set, or with one JWK.'),
    tokenUrl: httpUrl.optional(),
  })
  .check(tenantsGoTogether)
  .refine(({ jwksUrl, jwksFile }) => !jwksUrl !== !jwksFile, { error: 'needs either jwksUrl or jwksFile' });

const ways = {
  tokens: uniqueSecrets.optional().describe('Bearer tokens, by caller id.'),
  apiKeys: uniqueSecrets.optional().describe('Keys for the X-API-Key header, by caller id.'),
  basic: passwords.optional().describe('Passwords for HTTP Basic, by user name.'),
  jwt: oneOrMany(jwt).optional().describe('Issuers whose signed tokens are accepted.'),
  oidc: oneOrMany(oidc).optional().describe('OpenID Connect providers whose tokens are accepted.'),
  mtls: z.strictObject({ caFile: text, scopes: z.record(text, scopes).optional() }).optional(),
};

const custom = z.strictObject({
  securityScheme: securityScheme
    .refine((scheme) => Object.keys(scheme).length === 1, { error: 'expected one security scheme' })
    .refine((scheme) => scheme.apiKeySecurityScheme?.location !== 'query', {
      error: 'a verifier can read only headers',
    })
    .optional(),
  verify: z.custom<CustomVerifier['verify']>((value) => typeof value === 'function', {
    error: 'expected a function',
  }),
});

function noneOr<Shape extends z.ZodRawShape>(shape: Shape) {
  const chosen = z
    .strictObject(shape)
    .refine((auth) => Object.values(auth).some(Boolean), { error: 'needs a way to authenticate, or "none"' });
  return z
    .union([z.literal('none'), chosen], { error: 'expected "none", or ways to authenticate such as tokens' })
    .optional()
    .describe('If absent, a bearer token is generated.');
}

export const authInFile = noneOr(ways);
export const authInCode = noneOr({ ...ways, custom: custom.optional() });

import type { AgentCard, SecurityScheme } from '../protocol/card-types.ts';
import type { ConnectOptions } from './options.ts';

type CredentialKind = 'bearer' | 'basic' | 'apiKey' | 'oauth' | 'certificate';

/** A credential to send, with what the card says about it. */
export interface CredentialChoice {
  kind: CredentialKind;
  scheme?: SecurityScheme;
  scopes?: string[];
  skillScopes?: string[];
}

/** The kinds of credential that would meet a scheme, best first. */
function kindsFor(scheme: SecurityScheme | undefined): CredentialKind[] {
  if (scheme?.apiKeySecurityScheme) return ['apiKey'];
  if (scheme?.mtlsSecurityScheme) return ['certificate'];
  if (scheme?.oauth2SecurityScheme || scheme?.openIdConnectSecurityScheme) return ['bearer', 'oauth'];
  const http = scheme?.httpAuthSecurityScheme?.scheme.toLowerCase();
  return http === 'bearer' ? ['bearer'] : http === 'basic' ? ['basic'] : [];
}

export function kindsGiven({ bearer, basic, apiKey, oauth, tls }: ConnectOptions): CredentialKind[] {
  const given = { bearer, oauth, basic, apiKey, certificate: tls?.cert };
  return (Object.keys(given) as CredentialKind[]).filter((kind) => given[kind]);
}

/**
 * The credentials for the card's first requirement that can be met. If none can, all are sent, since many cards
 * declare less than their server checks. Only one of them can have the Authorization header.
 */
export function chooseCredentials(given: CredentialKind[], card: AgentCard | undefined): CredentialChoice[] {
  const schemes = card?.securitySchemes ?? {};
  for (const requirement of card?.securityRequirements ?? []) {
    const needs = Object.entries(requirement.schemes).map(([name, { list }]) => ({
      scheme: schemes[name],
      scopes: list,
      skillScopes: card?.skills
        .flatMap((skill) => skill.securityRequirements ?? [])
        .flatMap((one) => one.schemes[name]?.list ?? []),
    }));
    const met = needs.flatMap((need) =>
      kindsFor(need.scheme)
        .filter((kind) => given.includes(kind))
        .slice(0, 1)
        .map((kind) => ({ ...need, kind })),
    );
    if (met.length > 0 && met.length === needs.length) return met;
  }
  const authorization = given.find(
    (kind) => kind !== 'apiKey' && kind !== 'certificate' && (card || kind !== 'oauth'),
  );
  return given
    .filter((kind) => kind === authorization || kind === 'apiKey')
    .map((kind) => ({
      kind,
      scheme: Object.values(schemes).find((scheme) => kindsFor(scheme).includes(kind)),
    }));
}

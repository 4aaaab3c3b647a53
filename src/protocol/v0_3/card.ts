import { throughJson } from '../../support/json.ts';
import type { AgentCard, SecurityRequirement, SecurityScheme } from '../card-types.ts';
import { WRAPPER_OF_TYPE } from '../security-schemas.ts';
import type { Metadata } from '../types.ts';

function withTag(scheme: SecurityScheme): Metadata {
  for (const [type, wrapper] of WRAPPER_OF_TYPE) {
    const { location, ...fields }: Metadata = scheme[wrapper] ?? {};
    if (scheme[wrapper]) return { ...scheme, type, in: location, ...fields };
  }
  return { ...scheme };
}

function flat(requirements: SecurityRequirement[] | undefined) {
  return requirements?.map(({ schemes }) =>
    Object.fromEntries(Object.entries(schemes).map(([name, { list }]) => [name, list])),
  );
}

/** A card that both generations can read: 1.0, with 0.3's fields added. They are not signed, so no signature is kept. */
export function hybridCard({ signatures: _signatures, ...card }: AgentCard): AgentCard {
  const old = card.supportedInterfaces.filter(({ protocolVersion }) => protocolVersion === '0.3');
  const [main] = old;
  if (!main) return card;
  const schemes = card.securitySchemes && Object.entries(card.securitySchemes);
  return throughJson({
    ...card,
    protocolVersion: '0.3.0',
    url: main.url,
    preferredTransport: main.protocolBinding,
    additionalInterfaces: old.map(({ url, protocolBinding }) => ({ url, transport: protocolBinding })),
    supportsAuthenticatedExtendedCard: card.capabilities.extendedAgentCard,
    securitySchemes: schemes && Object.fromEntries(schemes.map(([name, scheme]) => [name, withTag(scheme)])),
    security: flat(card.securityRequirements),
    skills: card.skills.map((skill) => ({ ...skill, security: flat(skill.securityRequirements) })),
  });
}

/** Many cards are written by hand. This mends what has one clear meaning, and drops a flawed field that only describes. */
import { isRecord, parseJson } from '../../support/json.ts';
import type { AgentCard } from '../card-types.ts';
import { readCard, withOldFieldsMoved } from '../read-card.ts';
import { securityScheme, WRAPPER_OF_TYPE } from '../security-schemas.ts';
import type { Metadata } from '../types.ts';
import { field, flag, listOf, record, text, texts } from './fields.ts';

/** A name without its case and punctuation. */
const bare = (name: unknown) => (text(name) ?? '').toLowerCase().replace(/[^a-z\d]/g, '');

function binding(name: string): string {
  if (/^jsonrpc(20?)?$/.test(bare(name))) return 'JSONRPC';
  return /^(rest|httpjson|httprest)$/.test(bare(name)) ? 'HTTP+JSON' : name;
}

function interfaces(card: Metadata): unknown[] {
  return listOf(card.supportedInterfaces)
    .filter(isRecord)
    .filter(({ url }) => text(url))
    .map((listed) => ({
      url: text(listed.url),
      protocolBinding: binding(text(field(listed, 'protocolBinding') ?? listed.transport) ?? 'JSONRPC'),
      protocolVersion: version(field(listed, 'protocolVersion')),
      tenant: text(listed.tenant),
    }));
}

/** The number 1.0 arrives as 1. */
const version = (given: unknown) => text(given)?.replace(/^v/i, '').replace(/^\d+$/, '$&.0');

function capabilities(given: unknown): Metadata {
  const named = isRecord(given) ? Object.entries(given) : texts(given).map((name) => [name, true]);
  const values = new Map(named.map(([name, value]) => [bare(name), value]));
  const has = (name: string) => [flag(values.get(bare(name)))].find((value) => typeof value === 'boolean');
  return {
    streaming: has('streaming'),
    pushNotifications: has('pushNotifications'),
    extendedAgentCard: has('extendedAgentCard'),
    extensions: listOf(record(given)?.extensions).map((listed) => {
      const { uri, description, required, params } = record(listed) ?? { uri: listed };
      const isRequired = required === undefined ? undefined : flag(required) === true;
      return { uri: text(uri), description: text(description), required: isRequired, params: record(params) };
    }),
  };
}

const requirements = (given: unknown) =>
  isRecord(given) ? (Object.keys(given).length > 0 ? [given] : []) : given;

function skills(given: unknown): unknown[] {
  const isMap = isRecord(given) && Object.values(given).every(isRecord);
  const listed = isMap
    ? Object.entries(given).map(([id, skill]) => ({ id, ...record(skill) }))
    : listOf(given);
  return listed.map((one, at) => {
    const skill = record(one) ?? { name: one };
    return {
      id: text(skill.id) ?? text(skill.name) ?? `skill-${at + 1}`,
      name: text(skill.name),
      description: text(skill.description),
      tags: texts(skill.tags),
      examples: texts(skill.examples),
      inputModes: texts(field(skill, 'inputModes')),
      outputModes: texts(field(skill, 'outputModes')),
      securityRequirements: requirements(field(skill, 'securityRequirements') ?? skill.security),
    };
  });
}

/** A scheme that cannot be read is kept empty, like one of an unknown type, so that what requires it stays required. */
function scheme(given: unknown): unknown {
  const name = bare(record(given)?.type);
  const type = [...WRAPPER_OF_TYPE.keys()].find((known) => bare(known) === name);
  const meant = /^(bearer|basic)$/.test(name) ? { type: 'http', scheme: name } : { type };
  return securityScheme.safeParse({ ...record(given), ...meant }).data ?? {};
}

function oldScheme(name: string, { credentials, apiKeyHeader }: Metadata): Metadata {
  const details = record(credentials) ?? record(parseJson(text(credentials) ?? ''));
  if (bare(name) === 'apikey')
    return { type: 'apiKey', in: 'header', name: text(apiKeyHeader) ?? 'X-API-Key', ...details };
  if (!/^(oauth2?|oidc|openidconnect)$/.test(bare(name))) return { type: 'http', scheme: name };
  return /^https?:\S+\/openid-configuration$/.test(text(credentials) ?? '')
    ? { type: 'openIdConnect', openIdConnectUrl: credentials }
    : { type: 'oauth2' };
}

/** Before 0.2, a card named the schemes that it takes in `authentication`. Any one of them will do. */
function oldSecurity(authentication: unknown): Metadata | undefined {
  const given = record(authentication) ?? { schemes: authentication };
  const names = texts(given.schemes ?? given.type);
  const real = names.filter((name) => !/^(none|public)$/.test(bare(name)));
  if (real.length === 0) return undefined;
  return {
    securitySchemes: Object.fromEntries(real.map((name) => [name, scheme(oldScheme(name, given))])),
    securityRequirements: names.map((name) => ({ schemes: real.includes(name) ? { [name]: [] } : {} })),
  };
}

function security(card: Metadata): Metadata {
  const schemes = Object.entries(record(field(card, 'securitySchemes')) ?? {});
  const old = schemes.length === 0 ? oldSecurity(card.authentication) : undefined;
  return {
    securitySchemes:
      schemes.length > 0 ? Object.fromEntries(schemes.map(([name, one]) => [name, scheme(one)])) : undefined,
    securityRequirements: requirements(card.securityRequirements),
    ...old,
  };
}

export function repairCard(document: unknown): unknown {
  if (!isRecord(document)) return document;
  const listed = listOf(field(document, 'supportedInterfaces'));
  const card = withOldFieldsMoved({
    ...document,
    supported_interfaces: undefined,
    supportedInterfaces: listed.length > 0 ? listed : undefined,
    preferredTransport: text(field(document, 'preferredTransport')),
  }) as Metadata;
  const provider =
    record(card.provider) ?? (text(card.provider) ? { organization: card.provider } : undefined);
  return {
    name: text(card.name),
    description: text(card.description),
    version: text(card.version),
    supportedInterfaces: interfaces(card),
    provider: provider && {
      organization: text(provider.organization ?? provider.name),
      url: text(provider.url),
    },
    documentationUrl: text(field(card, 'documentationUrl')),
    iconUrl: text(field(card, 'iconUrl')),
    capabilities: capabilities(card.capabilities),
    ...security(card),
    defaultInputModes: texts(field(card, 'defaultInputModes')),
    defaultOutputModes: texts(field(card, 'defaultOutputModes')),
    skills: skills(card.skills),
    signatures: listOf(card.signatures).filter(
      (one) => text(record(one)?.protected) && text(record(one)?.signature),
    ),
  };
}

/** Reads another agent's card. `readCard` is the strict reader, for the checker and for our own cards. */
export const readPeerCard = (document: unknown, source?: string): AgentCard =>
  readCard(repairCard(document), source);

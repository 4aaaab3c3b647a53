import * as z from 'zod';
import { isRecord, nestsDeeperThan } from '../support/json.ts';
import type { AgentCard } from './card-types.ts';
import { describeViolations, invalidResponse, messageOf } from './errors.ts';
import { bool, protoMessage, stringList, struct } from './proto-json.ts';
import { securityRequirements, securityScheme, withRequirementsRenamed } from './security-schemas.ts';
import type { Metadata } from './types.ts';
import { majorMinor } from './version-names.ts';
import { violationsOf } from './violations.ts';

export const CARD_PATH = '/.well-known/agent-card.json';
/** Where the card was before 0.3. */
export const OLD_CARD_PATH = '/.well-known/agent.json';

// ProtoJSON writers leave out an empty value even where the field is required.
const text = z.string().default('');
const list = stringList.default(() => []);

const skill = z.preprocess(
  withRequirementsRenamed,
  protoMessage({
    id: z.string(),
    name: text,
    description: text,
    tags: list,
    examples: stringList.optional(),
    inputModes: stringList.optional(),
    outputModes: stringList.optional(),
    securityRequirements: securityRequirements.optional(),
  }),
);

/** Cards that are written by hand have `jsonrpc` too. A custom binding's name is left as it is. */
function standardSpelling(binding: string): string {
  return /^\s*(jsonrpc|http\+json|grpc)\s*$/i.test(binding) ? binding.trim().toUpperCase() : binding;
}

const agentInterface = protoMessage({
  url: z.string(),
  protocolBinding: z.string().transform(standardSpelling),
  protocolVersion: z.string().transform(majorMinor).default('1.0'),
  tenant: z.string().optional(),
});

const extension = protoMessage({
  uri: text,
  description: z.string().optional(),
  required: bool.optional(),
  params: struct.optional(),
});

/** Converts the addresses of a 0.3 card to the interfaces of 1.0. */
function interfacesOfOldCard(card: Metadata): Metadata[] | undefined {
  if (card.url === undefined) return undefined;
  const others = Array.isArray(card.additionalInterfaces) ? card.additionalInterfaces.filter(isRecord) : [];
  const main = { url: card.url, transport: card.preferredTransport ?? 'JSONRPC' };
  return [
    main,
    ...others.filter(({ url, transport }) => url !== main.url || transport !== main.transport),
  ].map(({ url, transport }) => ({
    url,
    protocolBinding: transport,
    protocolVersion: card.protocolVersion ?? '0.3',
  }));
}

export function withOldFieldsMoved(card: unknown): unknown {
  if (!isRecord(card)) return card;
  const capabilities = card.capabilities ?? {};
  return withRequirementsRenamed({
    ...card,
    supportedInterfaces: card.supportedInterfaces ?? card.supported_interfaces ?? interfacesOfOldCard(card),
    capabilities: isRecord(capabilities)
      ? { extendedAgentCard: card.supportsAuthenticatedExtendedCard, ...capabilities }
      : capabilities,
  });
}

export const agentCard: z.ZodType<AgentCard> = z.preprocess(
  withOldFieldsMoved,
  protoMessage({
    name: z.string(),
    description: text,
    version: text,
    supportedInterfaces: z.array(agentInterface),
    provider: protoMessage({ organization: text, url: text }).optional(),
    documentationUrl: z.string().optional(),
    iconUrl: z.string().optional(),
    capabilities: protoMessage({
      streaming: bool.optional(),
      pushNotifications: bool.optional(),
      extendedAgentCard: bool.optional(),
      extensions: z.array(extension).optional(),
    }),
    securitySchemes: z.record(z.string(), securityScheme).optional(),
    securityRequirements: securityRequirements.optional(),
    defaultInputModes: list,
    defaultOutputModes: list,
    skills: z.array(skill).default(() => []),
    signatures: z
      .array(protoMessage({ protected: z.string(), signature: z.string(), header: struct.optional() }))
      .optional(),
  }),
);

/** Reads a 1.0, 0.3 or hybrid card, and returns it as canonical 1.0. */
export function readCard(value: unknown, source = 'The agent card'): AgentCard {
  const result = agentCard.safeParse(value);
  if (result.success) return result.data;
  const problems = describeViolations(violationsOf(result.error));
  throw invalidResponse(`${source} is not valid: ${problems}`);
}

const MAX_CARD_DEPTH = 64;

/** Reads a card's text. `document` is its JSON as written, which is what a signature covers. */
export function parseCard(
  json: string,
  source = 'The agent card',
  read = readCard,
): { card: AgentCard; document: Metadata } {
  let document: Metadata;
  try {
    if (nestsDeeperThan(json, MAX_CARD_DEPTH))
      throw new Error(`it is nested more than ${MAX_CARD_DEPTH} deep`);
    document = JSON.parse(json);
  } catch (cause) {
    throw invalidResponse(`${source} is not usable JSON: ${messageOf(cause)}`);
  }
  return { card: read(document, source), document };
}

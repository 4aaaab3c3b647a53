/** Readers for a card's security declarations, in each shape that implementations write them. */
import * as z from 'zod';
import { isRecord } from '../support/json.ts';
import type { SecurityRequirement, SecurityScheme } from './card-types.ts';
import { bool, protoMessage, stringList } from './proto-json.ts';

const description = z.string().optional();
const url = z.string().optional();

const flow = protoMessage({
  authorizationUrl: url,
  deviceAuthorizationUrl: url,
  tokenUrl: url,
  refreshUrl: url,
  scopes: z.record(z.string(), z.string()).default(() => ({})),
  pkceRequired: bool.optional(),
}).optional();

export const WRAPPER_OF_TYPE = new Map<string, keyof SecurityScheme>([
  ['apiKey', 'apiKeySecurityScheme'],
  ['http', 'httpAuthSecurityScheme'],
  ['oauth2', 'oauth2SecurityScheme'],
  ['openIdConnect', 'openIdConnectSecurityScheme'],
  ['mutualTLS', 'mtlsSecurityScheme'],
]);

/** The JS SDK 1.3 serves its card as it holds it in memory, where a `oneof` is `{ [name]: { $case, value } }`. */
function openOneof(holder: unknown, name: string): unknown {
  const choice = isRecord(holder) ? holder[name] : undefined;
  return isRecord(choice) && typeof choice.$case === 'string' ? { [choice.$case]: choice.value } : holder;
}

/** 0.3 tags a scheme with `type`, where 1.0 wraps it. A hybrid card has both, and the wrapper wins. */
function wrapTaggedScheme(scheme: unknown): unknown {
  if (!isRecord(scheme)) return scheme;
  const wrapper = WRAPPER_OF_TYPE.get(scheme.type as string);
  return wrapper ? { [wrapper]: { location: scheme.in, ...scheme }, ...scheme } : scheme;
}

export const securityScheme: z.ZodType<SecurityScheme> = z.preprocess(
  (scheme) => wrapTaggedScheme(openOneof(scheme, 'scheme')),
  protoMessage({
    apiKeySecurityScheme: protoMessage({ description, location: z.string(), name: z.string() }).optional(),
    httpAuthSecurityScheme: protoMessage({
      description,
      scheme: z.string(),
      bearerFormat: z.string().optional(),
    }).optional(),
    oauth2SecurityScheme: protoMessage({
      description,
      flows: z
        .preprocess(
          (flows) => openOneof(flows, 'flow'),
          protoMessage({
            authorizationCode: flow,
            clientCredentials: flow,
            implicit: flow,
            password: flow,
            deviceCode: flow,
          }),
        )
        .default(() => ({})),
      oauth2MetadataUrl: url,
    }).optional(),
    openIdConnectSecurityScheme: protoMessage({ description, openIdConnectUrl: z.string() }).optional(),
    mtlsSecurityScheme: protoMessage({ description }).optional(),
  }),
);

const scopes = z.preprocess(
  (value) => (isRecord(value) ? value : { list: value }),
  protoMessage({ list: stringList.default(() => []) }),
);

/** With or without the `schemes` wrapper, and with scopes as a bare list or under `list`. */
const requirement: z.ZodType<SecurityRequirement> = z.preprocess(
  (value) => (isRecord(value) && !isRecord(value.schemes) ? { schemes: value } : value),
  z.object({ schemes: z.record(z.string(), scopes) }),
);

export const securityRequirements = z.array(requirement);

/** 0.3 names the requirements `security`, on the card and on each skill. */
export function withRequirementsRenamed(holder: unknown): unknown {
  if (!isRecord(holder)) return holder;
  const { securityRequirements, security_requirements, security } = holder;
  return { ...holder, securityRequirements: securityRequirements ?? security_requirements ?? security };
}

/** Implementations disagree on which text a card's signature covers. This file builds each of those texts. */
import canonicalize from 'canonicalize';
import { isRecord } from '../../support/json.ts';
import type { Metadata } from '../types.ts';

/** The fields of a message, each with the shape of what it holds, if that has fields. `*` is any key of a map. */
type Shape = { [field: string]: Shape | undefined };

/** A `!` marks a field that stays when it is empty, because it is required or has explicit presence (§8.4.1). */
function fields(names: string, nested: Shape = {}): Shape {
  return { ...Object.fromEntries(names.split(' ').map((name) => [name, undefined])), ...nested };
}

const FLOWS = {
  'authorizationCode!': fields('authorizationUrl! tokenUrl! refreshUrl scopes! pkceRequired'),
  'clientCredentials!': fields('tokenUrl! refreshUrl scopes!'),
  'implicit!': fields('authorizationUrl refreshUrl scopes'),
  'password!': fields('tokenUrl refreshUrl scopes'),
  'deviceCode!': fields('deviceAuthorizationUrl! tokenUrl! refreshUrl scopes!'),
};
const SCHEME = {
  'apiKeySecurityScheme!': fields('description location! name!'),
  'httpAuthSecurityScheme!': fields('description scheme! bearerFormat'),
  'oauth2SecurityScheme!': fields('description oauth2MetadataUrl', { 'flows!': FLOWS }),
  'openIdConnectSecurityScheme!': fields('description openIdConnectUrl!'),
  'mtlsSecurityScheme!': fields('description'),
};
const securityRequirements = { schemes: { '*': fields('list') } };
const SKILL = 'id! name! description! tags! examples inputModes outputModes';
const ABOUT = 'name! description! version! documentationUrl! iconUrl! defaultInputModes! defaultOutputModes!';
const provider = fields('url! organization!');

const CARD = fields(ABOUT, {
  'supportedInterfaces!': fields('url! protocolBinding! protocolVersion! tenant'),
  'provider!': provider,
  'capabilities!': fields('streaming! pushNotifications! extendedAgentCard!', {
    extensions: fields('uri description required params!'),
  }),
  securitySchemes: { '*': SCHEME },
  securityRequirements,
  'skills!': fields(SKILL, { securityRequirements }),
});

const OLD_CARD = fields(
  `${ABOUT} url protocolVersion preferredTransport security supportsAuthenticatedExtendedCard!`,
  {
    additionalInterfaces: fields('url transport'),
    provider,
    capabilities: fields('streaming! pushNotifications! stateTransitionHistory! extensions'),
    securitySchemes: {
      '*': fields('description in name scheme bearerFormat flows oauth2MetadataUrl openIdConnectUrl'),
    },
    skills: fields(`${SKILL} security`),
  },
);

const isEmpty = (value: unknown) =>
  value === '' || value === null || (typeof value === 'object' && Object.keys(value).length === 0);

function withoutDefaults(value: unknown, shape: Shape | undefined, unknownFields: 'keep' | 'drop'): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutDefaults(item, shape, unknownFields));
  if (!shape || !isRecord(value)) return value;
  const entries = Object.entries(value).flatMap(([name, given]) => {
    const rule = ['*', `${name}!`, name.replace(/!$/, '!!')].find((key) => Object.hasOwn(shape, key));
    if (rule === undefined) return unknownFields === 'keep' ? [[name, given]] : [];
    const inner = withoutDefaults(given, shape[rule], unknownFields);
    const isDefault = rule === name ? isEmpty(inner) || inner === false : inner === null;
    return isDefault ? [] : [[name, inner]];
  });
  return Object.fromEntries(entries);
}

function withoutEmpties(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutEmpties).filter((item) => !isEmpty(item));
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).map(([name, inner]) => [name, withoutEmpties(inner)]);
  return Object.fromEntries(entries.filter(([, inner]) => !isEmpty(inner)));
}

function withoutOldDefaults(card: Metadata): Metadata {
  const isDefault = ([name, value]: [string, unknown]) =>
    (name === 'protocolVersion' && value === '0.3.0') ||
    (name === 'preferredTransport' && value === 'JSONRPC');
  return Object.fromEntries(Object.entries(card).filter((entry) => !isDefault(entry)));
}

export type SignedFormName = 'specification' | 'as-written' | 'sdk' | 'sdk-0.3';

interface SignedForm {
  name: SignedFormName;
  /** The part of the card that a signature over this form vouches for. */
  covered: Metadata;
  /** Whether `covered` may leave out some of the card's fields. */
  partial: boolean;
  payload: string;
}

/** The distinct forms of a card, best first. Go signs it as written; JS and Python leave out what is unknown or empty. */
export function signedForms({ signatures: _signatures, ...card }: Metadata): SignedForm[] {
  const sdk = withoutEmpties(withoutDefaults(card, CARD, 'drop')) as Metadata;
  const old = withoutEmpties(withoutDefaults(card, OLD_CARD, 'drop')) as Metadata;
  const json = (value: unknown) => canonicalize(value) as string;
  const ascii = (text: string) =>
    text.replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const forms: (SignedForm | false)[] = [
    {
      name: 'specification',
      covered: card,
      partial: false,
      payload: json(withoutDefaults(card, CARD, 'keep')),
    },
    { name: 'as-written', covered: card, partial: false, payload: json(card) },
    'supportedInterfaces' in sdk && { name: 'sdk', covered: sdk, partial: true, payload: json(sdk) },
    'url' in old && {
      name: 'sdk-0.3',
      covered: old,
      partial: true,
      payload: ascii(json(withoutOldDefaults(old))),
    },
  ];
  return forms
    .filter((form) => form !== false)
    .filter((form, index, all) => all.findIndex(({ payload }) => payload === form.payload) === index);
}

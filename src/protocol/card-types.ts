import type { Metadata } from './types.ts';

/** An address at which an agent can be called, with the binding and the protocol version that it speaks there. */
export interface AgentInterface {
  /** The address to call. For gRPC it may be `host:port`. */
  url: string;
  /** `JSONRPC`, `HTTP+JSON`, `GRPC`, or the name of a custom binding. */
  protocolBinding: string;
  /** The version of A2A, such as `1.0`. */
  protocolVersion: string;
  /** The tenant to name in each request to this address. */
  tenant?: string;
}

export interface AgentExtension {
  uri: string;
  description?: string;
  required?: boolean;
  params?: Metadata;
}

export interface AgentCapabilities {
  streaming?: boolean;
  pushNotifications?: boolean;
  extendedAgentCard?: boolean;
  extensions?: AgentExtension[];
}

/** Every scheme of one requirement is needed. A list of requirements gives alternatives. */
export interface SecurityRequirement {
  schemes: Record<string, { list: string[] }>;
}

export interface OAuthFlow {
  authorizationUrl?: string;
  deviceAuthorizationUrl?: string;
  tokenUrl?: string;
  refreshUrl?: string;
  scopes: Record<string, string>;
  pkceRequired?: boolean;
}

export type OAuthFlows = Partial<
  Record<'authorizationCode' | 'clientCredentials' | 'implicit' | 'password' | 'deviceCode', OAuthFlow>
>;

/** One member is set. */
export interface SecurityScheme {
  apiKeySecurityScheme?: { description?: string; location: string; name: string };
  httpAuthSecurityScheme?: { description?: string; scheme: string; bearerFormat?: string };
  oauth2SecurityScheme?: { description?: string; flows: OAuthFlows; oauth2MetadataUrl?: string };
  openIdConnectSecurityScheme?: { description?: string; openIdConnectUrl: string };
  mtlsSecurityScheme?: { description?: string };
}

/** One thing that an agent can do, as its card lists it. */
export interface AgentSkill {
  /** An id that is unique among the agent's skills. */
  id: string;
  /** A name to show to people. */
  name: string;
  /** What the skill does. People and models choose a skill by this text. */
  description: string;
  /** Keywords that describe the skill. */
  tags: string[];
  /** Requests that the skill can handle. */
  examples?: string[];
  /** The media types that the skill takes, if they differ from the agent's. */
  inputModes?: string[];
  /** The media types that the skill gives, if they differ from the agent's. */
  outputModes?: string[];
  /** The credentials that the skill needs. A caller must meet one of the entries. */
  securityRequirements?: SecurityRequirement[];
}

export interface AgentCardSignature {
  protected: string;
  signature: string;
  header?: Metadata;
}

/** The document in which an agent says what it does and how to call it. */
export interface AgentCard {
  /** The agent's name, to show to people. */
  name: string;
  /** What the agent does. People and models choose an agent by this text. */
  description: string;
  /** The version of the agent, not of the protocol. */
  version: string;
  /** The addresses at which the agent can be called, with the preferred one first. */
  supportedInterfaces: AgentInterface[];
  /** The organization that runs the agent. */
  provider?: { organization: string; url: string };
  /** The address of the agent's documentation. */
  documentationUrl?: string;
  /** The address of an icon for the agent. */
  iconUrl?: string;
  /** The optional features and the extensions that the agent supports. */
  capabilities: AgentCapabilities;
  /** The kinds of credentials that the agent takes, by name. */
  securitySchemes?: Record<string, SecurityScheme>;
  /** The credentials that a call needs. A caller must meet one of the entries. */
  securityRequirements?: SecurityRequirement[];
  /** The media types that the agent takes, unless a skill lists its own. */
  defaultInputModes: string[];
  /** The media types that the agent gives, unless a skill lists its own. */
  defaultOutputModes: string[];
  /** The things that the agent can do. */
  skills: AgentSkill[];
  /** JSON Web Signatures of the card. */
  signatures?: AgentCardSignature[];
}

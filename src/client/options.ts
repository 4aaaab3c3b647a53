import * as z from 'zod';
import type { TlsIdentity } from '../bindings/transport.ts';
import { BINDINGS, type BindingName } from '../protocol/binding-names.ts';
import { describeViolations } from '../protocol/errors.ts';
import type { Message, Metadata, Part, TaskPushNotificationConfig } from '../protocol/types.ts';
import { VERSIONS, type Version } from '../protocol/version-names.ts';
import { violationsOf } from '../protocol/violations.ts';

export interface CallOptions {
  /** Stops waiting. The task goes on: use `cancelTask` to end it. */
  signal?: AbortSignal;
}

/** For OAuth's client-credentials grant. With neither `issuer` nor `tokenUrl`, the card's provider must be a trusted origin. */
export interface OAuthOptions {
  /** The client's id at the provider. */
  clientId: string;
  /** The client's secret. */
  clientSecret: string;
  /** The provider's address, from which its token endpoint is discovered. */
  issuer?: string;
  /** The address of the provider's token endpoint. */
  tokenUrl?: string;
  /** The scopes to ask for. By default, those that the card requires. */
  scopes?: string[];
  /** The API that the token is for, as Auth0 and others take it. */
  audience?: string;
  /** The API that the token is for, as RFC 8707 names it. */
  resource?: string;
  /** More fields for the token request. */
  parameters?: Record<string, string>;
}

/** The options of `connect`: credentials, what to trust, and time limits. */
export interface ConnectOptions extends CallOptions {
  /** A bearer token. A function is asked before each request, so that it can refresh the token. */
  bearer?: string | (() => string | Promise<string>);
  /** An API key. It is sent where the card says, or else in `X-API-Key`. */
  apiKey?: string;
  /** The credentials for HTTP Basic authentication. */
  basic?: { username: string; password: string };
  /** Gets and renews tokens with OAuth's client-credentials grant. */
  oauth?: OAuthOptions;
  /** In PEM: the authority to trust in place of the system's, and a client certificate with its key. Node only. */
  tls?: TlsIdentity;
  /** A JWK, a list or set of them, or the URL of a set. One of them must have signed the card. */
  trustedKeys?: string | URL | object;
  /** With `trustedKeys`, `false` lets a card with no signature at all through. */
  requireSignature?: boolean;
  /** If the agent has an extended card, it replaces the public one as the client's `card`. */
  extendedCard?: boolean;
  /** The versions that may be used, of which the newest is preferred. 1.0 and 0.3 by default: 1.1 is a preview. */
  versions?: Version[];
  /** The URIs of the extensions to ask for. */
  extensions?: string[];
  /** The agent's 0.3 protobuf messages hold a file as base64 text. */
  base64Twice?: boolean;
  /** Sent with every request, and guarded like credentials. */
  headers?: Record<string, string>;
  /** Origins that may be sent the credentials, besides the one given to `connect`. */
  trustedOrigins?: string[];
  /** The bindings to use, best first. By default, the card's order holds. */
  bindings?: BindingName[];
  /** How long to wait for a connection. It is 10 s by default. */
  connectTimeoutMs?: number;
  /** The longest silence in a stream or before an answer, 120 s by default. A blocking send has no limit. */
  idleTimeoutMs?: number;
  /** For how long to try to get back to a task after losing it, 30 s by default. */
  reconnectTimeoutMs?: number;
  /** The most characters in one answer or event, 64 Mi by default. */
  maxResponseLength?: number;
  /** Whether a card may be reused as its Cache-Control allows. True by default. */
  cardCache?: boolean;
  /** Carries the requests in place of the platform's HTTP client. */
  fetch?: typeof fetch;
}

/** Text, parts, or a message whose `messageId` and `role` may be left out. */
export type MessageInput = string | Part[] | (Partial<Message> & Pick<Message, 'parts'>);

/** The options for sending a message. */
export interface SendOptions extends CallOptions {
  /** Random by default. A server that deduplicates takes the same message with the same id for a retry. */
  messageId?: string;
  /** The task that this message answers. */
  taskId?: string;
  /** The `messageId` of the question that this message answers. By default, the last that this client gave for the task. `false` answers none. */
  inReplyTo?: string | false;
  /** The conversation that the message belongs to. Without it, a new task starts a new conversation. */
  contextId?: string;
  /** The id of the skill to run. It is sent as `message.metadata.skillId`. */
  skill?: string;
  /** The media types that the caller can take. Any by default. */
  acceptedOutputModes?: string[];
  /** How many of the latest messages the task comes with. */
  historyLength?: number;
  /** A2A 1.1: how many of the latest timeline entries the task comes with. */
  timelineLength?: number;
  /** A2A 1.1: the message is refused with `TASK_GENERATION_MISMATCH` unless this is still the task's generation. */
  ifGenerationMatch?: string | number;
  /** For `send`: return as soon as the task exists. */
  returnImmediately?: boolean;
  /** A webhook to which the agent posts the task's events. */
  taskPushNotificationConfig?: TaskPushNotificationConfig;
  /** The metadata of the request, as opposed to that of its message. */
  metadata?: Metadata;
}

export interface GetTaskOptions extends CallOptions {
  /** How many of the latest messages the task comes with. */
  historyLength?: number;
  /** A2A 1.1: how many of the latest timeline entries the task comes with. */
  timelineLength?: number;
  /** A2A 1.1: the agent answers once the task is past this generation, or when it has waited long enough. */
  currentGeneration?: string | number;
}

const DEFAULTS = {
  connectTimeoutMs: 10_000,
  idleTimeoutMs: 120_000,
  reconnectTimeoutMs: 30_000,
  maxResponseLength: 64 * 1024 * 1024,
};

export type ClientSettings = ConnectOptions & typeof DEFAULTS;

/** The longest that a timer can wait. */
const MAX_VALUE = 2 ** 31 - 1;

/** A misspelt option would otherwise send no token, or open a new task in place of answering one. */
export function refuseUnknownKeys<Options extends object>(
  options: Options,
  known: Record<keyof Options, unknown>,
): void {
  const unknown = Object.keys(options).find((key) => !Object.hasOwn(known, key));
  if (unknown)
    throw new TypeError(`Unknown option "${unknown}". The options are ${Object.keys(known).join(', ')}`);
}

const KNOWN = {
  ...DEFAULTS,
  bearer: 1,
  basic: 1,
  oauth: 1,
  tls: 1,
  trustedKeys: 1,
  requireSignature: 1,
  extendedCard: 1,
  versions: 1,
  extensions: 1,
  base64Twice: 1,
  apiKey: 1,
  headers: 1,
  trustedOrigins: 1,
  bindings: 1,
  cardCache: 1,
  fetch: 1,
  signal: 1,
};

const text = z.string().optional();
export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

const shapes = z.object({
  basic: z.strictObject({ username: z.string(), password: z.string() }).optional(),
  oauth: z
    .strictObject({
      clientId: z.string(),
      clientSecret: z.string(),
      issuer: text,
      tokenUrl: text,
      audience: text,
      resource: text,
      scopes: z.array(z.string()).optional(),
      parameters: z.record(z.string(), z.string()).optional(),
    })
    .optional(),
  tls: z
    .strictObject({ ca: z.any().optional(), cert: z.any().optional(), key: z.any().optional() })
    .refine(({ cert, key }) => !cert === !key, { error: 'cert and key go together' })
    .optional(),
  bindings: z.array(z.enum(BINDINGS)).optional(),
  versions: z.array(z.enum(VERSIONS)).optional(),
  extensions: z.array(z.string()).optional(),
  headers: z
    .record(
      z.string().regex(HEADER_NAME),
      z.string().regex(/^[\t -~\x80-\xff]*$/, { error: 'cannot be sent in a header' }),
    )
    .optional(),
  trustedOrigins: z.array(z.string()).optional(),
});

export function withDefaults(options: ConnectOptions): ClientSettings {
  refuseUnknownKeys(options, KNOWN);
  const problems = shapes.safeParse(options).error;
  if (problems) throw new TypeError(`Invalid options: ${describeViolations(violationsOf(problems))}`);
  const settings = { ...options, ...DEFAULTS };
  for (const name of Object.keys(DEFAULTS) as (keyof typeof DEFAULTS)[]) {
    const value = options[name] ?? DEFAULTS[name];
    if (!(value > 0)) throw new TypeError(`${name} must be a number above 0`);
    settings[name] = Math.min(value, MAX_VALUE);
  }
  return settings;
}

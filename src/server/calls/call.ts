import { randomUUID } from 'node:crypto';
import type { Credentials } from '../../auth/verifier.ts';
import type { Quirks } from '../../protocol/dialect.ts';
import { A2AError, infoOf, invalidParams, isOwnError, quote } from '../../protocol/errors.ts';
import { readRequest } from '../../protocol/read-request.ts';
import { requireScopes } from '../../protocol/scopes.ts';
import type {
  AgentService,
  CallContext,
  Caller,
  LogEntry,
  Operation,
  StreamingOperation,
  UnaryOperation,
} from '../../protocol/service.ts';
import type { StreamResponse } from '../../protocol/types.ts';
import { IMPLIED_VERSION, majorMinor, VERSION_HEADER } from '../../protocol/version-names.ts';
import { PROTOCOLS, type Protocol, protocolOf } from '../../protocol/versions.ts';
import { shuttingDown } from '../../runtime/runtime.ts';
import { type TraceHeaders, traceIn } from '../../support/trace.ts';
import { type Authorizable, denial, judgeCall } from '../access/authorization.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { splitGrpcTenant } from '../agents/interfaces.ts';
import type { ServerServices } from '../services/services.ts';
import { CallRecord, type Outcome } from './call-record.ts';

/** What a listener knows of a request, whichever binding carries it. */
export interface Arrival extends Credentials {
  readonly binding: string;
  /** The agent, if the request's address tells. Otherwise its tenant field does. */
  readonly endpoint?: Endpoint;
  /** As the request gave it, if it did. */
  readonly version: string | undefined;
  readonly serverUrl: string;
  /** Whether the caller has gone. Cheaper than `signal`. */
  readonly left: boolean;
  readonly signal: AbortSignal;
}

const UNRULED = { allowed: true };

type Method<Result> = (request: object, context: CallContext) => Result;

/** The WWW-Authenticate that goes with an error, if any does. */
export function challengeFor(services: ServerServices, error: A2AError): string | undefined {
  if (error.reason === 'UNAUTHENTICATED') return services.access.authenticator.challenge || undefined;
  const scope = infoOf(error, 'missingScope');
  return scope && `Bearer realm="a2a", error="insufficient_scope", scope="${scope}"`;
}

/** The steps of one call that are the same on every binding. It must be finished, once. */
export class Call implements CallContext {
  readonly version: string;
  readonly protocol: Protocol;
  /** For the answer, whatever it turns out to be. */
  readonly replyHeaders: Record<string, string>;
  caller!: Caller;
  tenant: string | undefined;
  extensions: string[] = [];
  readonly #services: ServerServices;
  readonly #arrival: Arrival;
  readonly #record: CallRecord;
  #endpoint: Endpoint | undefined;
  #releaseStream: (() => void) | undefined;

  constructor(services: ServerServices, arrival: Arrival, replyHeaders: Record<string, string> = {}) {
    this.#services = services;
    this.#endpoint = arrival.endpoint;
    this.#arrival = arrival;
    this.#record = new CallRecord(traceIn((name) => arrival.header(name)));
    this.version = arrival.version ? majorMinor(arrival.version) : IMPLIED_VERSION;
    this.protocol = protocolOf(this.version);
    this.replyHeaders = replyHeaders;
    if (!arrival.version) replyHeaders['a2a-version'] = IMPLIED_VERSION;
  }

  get serverUrl(): string {
    return this.#arrival.serverUrl;
  }

  get signal(): AbortSignal {
    return this.#arrival.signal;
  }

  get trace(): TraceHeaders | undefined {
    return this.#record.traced.headers;
  }

  get resumeAfter(): number | undefined {
    const id = this.#arrival.header('last-event-id') ?? '';
    return this.protocol.hasEventIds && /^[1-9]\d{0,9}$/.test(id) ? Number(id) : undefined;
  }

  get quirks(): Quirks {
    return { base64Twice: this.#services.settings.base64TwiceCallers.includes(this.caller.id) };
  }

  async authenticate(): Promise<void> {
    this.caller = await this.#services.access.authenticator.authenticate(this.#arrival);
    this.#services.checkRate?.(this.caller);
  }

  checkVersion(): void {
    const { versions } = this.#services.settings;
    if (!versions.some((served) => served === this.version)) {
      const cause = this.#arrival.version
        ? `${VERSION_HEADER} ${quote(this.version)} is not supported`
        : `The request has no ${VERSION_HEADER} header, which means ${IMPLIED_VERSION}`;
      throw new A2AError('VERSION_NOT_SUPPORTED', `${cause}. Send "${VERSION_HEADER}: ${versions[0]}"`);
    }
    this.replyHeaders['a2a-version'] = this.version;
  }

  /** Validates a request, finds its agent and checks that the caller may make it. */
  async admit(operation: Operation, params: unknown): Promise<object> {
    const { access, store, settings, closing } = this.#services;
    const record = this.#record;
    record.operation = operation;
    if (closing) throw shuttingDown();
    const request: Authorizable & { tenant?: string } = readRequest(operation, params, settings.limits.parts);
    const endpoint = this.#route(request.tenant);
    record.taskId = request.message ? request.message.taskId : (request.taskId ?? request.id);
    requireScopes(this.caller, endpoint.scopesFor(this.tenant));
    if (endpoint.upstream && (request.message || operation === 'GetExtendedAgentCard'))
      await endpoint.learn();
    const { rules } = access;
    // The card may be read a moment later, and the message must not then go up on a verdict that was blind to it.
    if (rules?.mentionSkill && request.message && endpoint.upstream?.known === false)
      throw new A2AError('UNAVAILABLE', 'The upstream agent cannot be reached', { retryAfterSeconds: 1 });
    record.verdict = rules
      ? await judgeCall({ rules, store }, endpoint, this, [operation, request])
      : UNRULED;
    if (rules && !record.verdict.allowed) throw denial(rules, operation, request.message);
    if (endpoint.profile.extensions.length > 0) this.#activateExtensions(endpoint.profile);
    return request;
  }

  async unary(operation: UnaryOperation, request: object): Promise<object> {
    const result = await (this.#service[operation] as Method<Promise<StreamResponse>>)(request, this);
    this.saw(result);
    return result;
  }

  stream(operation: StreamingOperation, request: object): AsyncIterable<LogEntry> {
    this.#releaseStream = this.#services.streams.reserve();
    return (this.#service[operation] as Method<AsyncIterable<LogEntry>>)(request, this);
  }

  /** Each event of a stream is to be shown here, for the log. */
  saw(event: StreamResponse): void {
    this.#record.saw(event);
  }

  finish(): void {
    this.#end(this.#arrival.left ? 'LEFT' : 'OK');
  }

  /** Finishes the call, and gives what the caller may be told. An unforeseen error stays in the log. */
  fail(error: unknown): A2AError {
    if (isOwnError(error)) {
      this.#end(error, error.cause === undefined ? undefined : { err: error });
      return error;
    }
    if (this.#arrival.left && error === this.signal.reason) {
      this.#end('LEFT');
      return new A2AError('CONNECTION_LOST', 'The caller has left');
    }
    const reference = randomUUID();
    const failure = new A2AError('INTERNAL_ERROR', `Internal error. Reference: ${reference}`);
    this.#end(failure, { err: error, reference });
    return failure;
  }

  get #service(): AgentService {
    return (this.#endpoint as Endpoint).service;
  }

  #route(given: string | undefined): Endpoint {
    const { path, tenant } = this.#endpoint
      ? { path: this.#endpoint.path, tenant: given }
      : splitGrpcTenant(given);
    this.#endpoint = this.#services.endpoints.get(path);
    this.tenant = tenant;
    if (this.#endpoint) return this.#endpoint;
    throw invalidParams({
      field: 'tenant',
      description: "names no agent. Send the one that the agent's card gives",
    });
  }

  #activateExtensions({ extensions }: Endpoint['profile']): void {
    const listed = PROTOCOLS.map(({ extensionsHeader }) => this.#arrival.header(extensionsHeader)).join();
    const asked = new Set(listed.split(',').map((uri) => uri.trim()));
    this.extensions = extensions.flatMap(({ uri }) => (asked.has(uri) ? uri : []));
    if (this.extensions.length > 0)
      this.replyHeaders[this.protocol.extensionsHeader] = this.extensions.join(', ');
    const missing = extensions
      .filter(({ uri, required }) => required && !asked.has(uri))
      .map(({ uri }) => uri);
    if (missing.length === 0 || this.#record.operation === 'GetExtendedAgentCard') return;
    throw new A2AError(
      'EXTENSION_SUPPORT_REQUIRED',
      `The agent requires the extension ${missing.join(', ')}. Name it in ${this.protocol.extensionsHeader}`,
    );
  }

  #end(outcome: Outcome, trouble?: { err: unknown; reference?: string }): void {
    this.#releaseStream?.();
    const facts = {
      agent: this.#endpoint?.name ?? '',
      binding: this.#arrival.binding,
      version: this.replyHeaders['a2a-version'],
      versionAssumed: !this.#arrival.version,
      caller: this.caller?.id,
      tenant: this.tenant,
    };
    this.#record.end(this.#services, facts, outcome, trouble);
  }
}

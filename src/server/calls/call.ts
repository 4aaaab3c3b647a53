import { randomUUID } from 'node:crypto';
import type { Credentials } from '../../auth/verifier.ts';
import type { Quirks } from '../../protocol/dialect.ts';
import { A2AError, infoOf, invalidField, isOwnError, notTaken, quote } from '../../protocol/errors.ts';
import { hasLargeTask, type LargeTask, replaceLargeTasks } from '../../protocol/large-task.ts';
import { readRequest } from '../../protocol/read-request.ts';
import {
  type AgentService,
  type CallContext,
  type Caller,
  type LogEntry,
  type Operation,
  ownerOf,
  type StreamingOperation,
  type UnaryOperation,
} from '../../protocol/service.ts';
import { agentAttributes, requestAttributes } from '../../protocol/span-attributes.ts';
import type { StreamResponse, Task } from '../../protocol/types.ts';
import type { LiveInput } from '../../protocol/v1_1/live.ts';
import { IMPLIED_VERSION, majorMinor, VERSION_HEADER } from '../../protocol/version-names.ts';
import { PROTOCOLS, type Protocol, protocolOf, versionsShownTo } from '../../protocol/versions.ts';
import { shuttingDown } from '../../runtime/runtime.ts';
import { type TraceHeaders, traceIn } from '../../support/trace.ts';
import type { RequestFields } from '../access/authorizer.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { splitGrpcTenant } from '../agents/interfaces.ts';
import type { ServerServices } from '../services/services.ts';
import { CallRecord, type Outcome } from './call-record.ts';

/** What a call needs from the HTTP, gRPC or MCP request that carries it. */
export interface TransportRequest extends Credentials {
  /** The protocol version that the request names, if it names one. */
  readonly version: string | undefined;
  readonly serverUrl: string;
  /** Headers that go with any response, including an error. */
  readonly replyHeaders: Record<string, string>;
  /** Whether the caller has disconnected. It is cheaper to read than `signal`. */
  readonly disconnected: boolean;
  readonly signal: AbortSignal;
  /** Reads a large task into memory. A transport without this gets the `LargeTask`, and writes it in pieces. */
  loadTask?(task: LargeTask): Promise<Task>;
  /** Gives the request's bytes back to the server's budget. */
  releaseBody?(): void;
}

type Method<Result> = (request: object, context: CallContext) => Result;

/** The WWW-Authenticate header for an error, if it needs one. */
export function challengeFor(services: ServerServices, error: A2AError): string | undefined {
  if (error.reason === 'UNAUTHENTICATED') return services.access.authenticator.challenge || undefined;
  const scope = infoOf(error, 'missingScope');
  return scope && `Bearer realm="a2a", error="insufficient_scope", scope="${scope}"`;
}

/** The steps of one call that are the same on every binding. Each call ends with exactly one `finish` or `fail`. */
export class Call implements CallContext {
  readonly version: string;
  readonly protocol: Protocol;
  caller!: Caller;
  tenant: string | undefined;
  extensions: string[] = [];
  /** On a live stream, a binding sets this to the parameters of the inputs after the first. */
  laterParams: AsyncIterable<unknown> | undefined;
  readonly #services: ServerServices;
  readonly #transport: TransportRequest;
  readonly #record: CallRecord;
  #endpoint: Endpoint | undefined;
  #releaseStream: (() => void) | undefined;
  /** The first request's tenant field. On gRPC it may also name the agent. */
  #givenTenant: string | undefined;

  /** Without `endpoint`, the request's tenant field selects the agent. */
  constructor(services: ServerServices, binding: string, transport: TransportRequest, endpoint?: Endpoint) {
    const { version } = transport;
    const parent = traceIn((name) => transport.header(name));
    this.#services = services;
    this.#transport = transport;
    this.#endpoint = endpoint;
    this.#record = new CallRecord(binding, !version, parent);
    this.version = version ? majorMinor(version) : IMPLIED_VERSION;
    this.protocol = protocolOf(this.version);
    if (!version) transport.replyHeaders['a2a-version'] = IMPLIED_VERSION;
  }

  get serverUrl(): string {
    return this.#transport.serverUrl;
  }

  get signal(): AbortSignal {
    return this.#transport.signal;
  }

  get trace(): TraceHeaders | undefined {
    return this.#record.traced.headers;
  }

  get resumeAfter(): number | undefined {
    const id = this.#transport.header('last-event-id') ?? '';
    return this.protocol.hasEventIds && /^[1-9]\d{0,9}$/.test(id) ? Number(id) : undefined;
  }

  get quirks(): Quirks {
    return { base64Twice: this.#services.settings.base64TwiceCallers.includes(this.caller.id) };
  }

  async authenticate(): Promise<void> {
    this.caller = await this.#services.authenticate(this.#transport);
    this.#services.checkRate?.(this.caller);
  }

  checkVersion(): void {
    const { versions } = this.#services.settings;
    if (!versions.some((served) => served === this.version)) {
      const cause = this.#record.versionAssumed
        ? `The request has no ${VERSION_HEADER} header, which means ${IMPLIED_VERSION}`
        : `${VERSION_HEADER} ${quote(this.version)} is not supported`;
      const [best] = versionsShownTo(this.version, versions);
      throw new A2AError('VERSION_NOT_SUPPORTED', `${cause}. Send "${VERSION_HEADER}: ${best?.version}"`);
    }
    this.#transport.replyHeaders['a2a-version'] = this.version;
  }

  /** Validates a request, finds its agent and checks that the caller may make it. */
  async admit(operation: Operation, params: unknown): Promise<object> {
    const { settings, closing } = this.#services;
    const record = this.#record;
    record.operation = operation;
    if (closing) throw notTaken(shuttingDown().message);
    const request: RequestFields = readRequest(operation, params, settings.limits.parts, this.protocol);
    this.#givenTenant = request.tenant;
    const endpoint = this.#route(request.tenant);
    record.traced.describe(() => ({
      ...requestAttributes(operation, request),
      ...agentAttributes(endpoint.profile),
      'a2a.tenant': this.tenant,
      'a2a.protocol.version': this.version,
    }));
    record.taskId = request.message ? request.message.taskId : (request.taskId ?? request.id);
    return this.#authorize(operation, request);
  }

  /** Each input is a request of its own: credentials may have expired, and the rate limit and the rules apply. */
  async *laterInputs(taskId: string): AsyncGenerator<LiveInput> {
    for await (const params of this.laterParams ?? []) {
      await this.authenticate();
      const { tenant, ...input } = readRequest(
        'SendLiveMessage',
        params,
        this.#services.settings.limits.parts,
        this.protocol,
      );
      if ((tenant ?? this.#givenTenant) !== this.#givenTenant)
        throw invalidField('tenant', "is not the stream's tenant");
      if ((input.message.taskId ?? taskId) !== taskId)
        throw invalidField('taskId', "is not the stream's task");
      yield this.#authorize('SendLiveMessage', { ...input, message: { ...input.message, taskId } });
    }
  }

  async unary(operation: UnaryOperation, request: object): Promise<object> {
    // A long poll stays open as a stream does.
    if ('currentGeneration' in request) this.#releaseStream = this.#services.streams.reserve();
    const result = await (this.#service[operation] as Method<Promise<StreamResponse>>)(request, this);
    return this.present(hasLargeTask(result) ? await this.#load(result) : result);
  }

  stream(operation: StreamingOperation, request: object): AsyncIterable<LogEntry> {
    this.#releaseStream = this.#services.streams.reserve();
    const entries = (this.#service[operation] as Method<AsyncIterable<LogEntry>>)(request, this);
    return this.#transport.loadTask ? this.#loadEach(entries) : entries;
  }

  onStored(): void {
    this.#transport.releaseBody?.();
  }

  /** A binding passes each streamed event here, and sends what it gets back. The log then has the task's last state. */
  present(event: StreamResponse): StreamResponse {
    const { files } = this.#services;
    this.#record.observe(event);
    // A large task is presented a piece at a time, as it is written.
    if (!files.areNamedIn(event) || hasLargeTask(event)) return event;
    // An MCP host follows a link with no credentials.
    return files.withCurrentUrls(
      event,
      ownerOf(this.caller, this.tenant),
      this.serverUrl,
      this.#record.binding === 'MCP',
    );
  }

  finish(): void {
    this.#end(this.#transport.disconnected ? 'LEFT' : 'OK');
  }

  /** Ends the call, and returns the error to send. The details of an unexpected error go only to the log. */
  fail(error: unknown): A2AError {
    if (isOwnError(error)) {
      this.#end(error, error.cause === undefined ? undefined : { err: error });
      return error;
    }
    if (this.#transport.disconnected && error === this.signal.reason) {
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

  async #authorize<Request extends RequestFields>(operation: Operation, request: Request): Promise<Request> {
    const { access, files } = this.#services;
    const endpoint = this.#endpoint as Endpoint;
    const method = operation === 'SendLiveMessage' ? 'SendStreamingMessage' : operation;
    await access.authorizer.authorize(this, endpoint, method, request, this.#record);
    if (endpoint.profile.extensions.length > 0) this.#activateExtensions(endpoint.profile);
    const { message } = request;
    if (message) await access.authorizer.requireSkillScopes(this, endpoint, message);
    if (!message || !files.areNamedIn({ message })) return request;
    return { ...request, message: await files.admit(message, ownerOf(this.caller, this.tenant)) };
  }

  async #load(result: StreamResponse): Promise<StreamResponse> {
    const { loadTask } = this.#transport;
    return loadTask ? replaceLargeTasks(result, loadTask) : result;
  }

  async *#loadEach(entries: AsyncIterable<LogEntry>): AsyncGenerator<LogEntry> {
    for await (const entry of entries)
      yield hasLargeTask(entry.event) ? { ...entry, event: await this.#load(entry.event) } : entry;
  }

  #route(given: string | undefined): Endpoint {
    const { path, tenant } = this.#endpoint
      ? { path: this.#endpoint.path, tenant: given }
      : splitGrpcTenant(given);
    this.#endpoint = this.#services.endpoints.get(path);
    this.tenant = tenant;
    if (this.#endpoint) return this.#endpoint;
    throw invalidField('tenant', "names no agent. Send the one that the agent's card gives");
  }

  #activateExtensions({ extensions }: Endpoint['profile']): void {
    const listed = PROTOCOLS.map(({ extensionsHeader }) => this.#transport.header(extensionsHeader)).join();
    const asked = new Set(listed.split(',').map((uri) => uri.trim()));
    this.extensions = extensions.flatMap(({ uri }) => (asked.has(uri) ? uri : []));
    if (this.extensions.length > 0)
      this.#transport.replyHeaders[this.protocol.extensionsHeader] = this.extensions.join(', ');
    const missing = extensions
      .filter(({ uri, required }) => required && !asked.has(uri))
      .map(({ uri }) => uri);
    if (missing.length === 0 || this.#record.operation === 'GetExtendedAgentCard') return;
    throw new A2AError(
      'EXTENSION_SUPPORT_REQUIRED',
      `The agent requires the extension ${missing.join(', ')}. Name it in ${this.protocol.extensionsHeader}`,
    );
  }

  #end(outcome: Outcome, errorFields?: { err: unknown; reference?: string }): void {
    this.#releaseStream?.();
    const facts = {
      agent: this.#endpoint?.name ?? '',
      version: this.#transport.replyHeaders['a2a-version'],
      caller: this.caller?.id,
      tenant: this.tenant,
    };
    this.#record.end(this.#services, facts, outcome, errorFields);
  }
}

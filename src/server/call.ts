import { randomUUID } from 'node:crypto';
import type { Credentials } from '../auth/verifier.ts';
import { A2AError, invalidParams, isOwnError, quote } from '../protocol/errors.ts';
import { readRequest } from '../protocol/read-request.ts';
import type {
  CallContext,
  Caller,
  Operation,
  StreamingOperation,
  UnaryOperation,
} from '../protocol/service.ts';
import type { Metadata, StreamResponse } from '../protocol/types.ts';
import { ASSUMED_VERSION, majorMinor, VERSION_HEADER } from '../protocol/version.ts';
import { shuttingDown } from '../runtime/runtime.ts';
import type { Core, Endpoint } from './core.ts';

/** What a listener knows of a request, whichever binding carries it. */
export interface Arrival extends Credentials {
  /** As the request gave it, if it did. */
  readonly version: string | undefined;
  readonly baseUrl: string;
  /** Whether the caller has gone. Cheaper than `signal`. */
  readonly left: boolean;
  readonly signal: AbortSignal;
}

type Method<Result> = (request: unknown, context: CallContext) => Result;

/** The steps of one call that are the same on every binding. It must be finished, once. */
export class Call implements CallContext {
  readonly version: string;
  caller!: Caller;
  readonly #core: Core;
  readonly #endpoint: Endpoint;
  readonly #binding: string;
  readonly #arrival: Arrival;
  readonly #startedAt = performance.now();
  #operation: Operation | undefined;
  #taskId: unknown;
  #releaseStream: (() => void) | undefined;

  constructor(core: Core, endpoint: Endpoint, binding: string, arrival: Arrival) {
    this.#core = core;
    this.#endpoint = endpoint;
    this.#binding = binding;
    this.#arrival = arrival;
    this.version = arrival.version ? majorMinor(arrival.version) : ASSUMED_VERSION;
  }

  get baseUrl(): string {
    return this.#arrival.baseUrl;
  }

  get signal(): AbortSignal {
    return this.#arrival.signal;
  }

  get extensions(): string[] {
    const listed = this.#arrival.header('a2a-extensions') ?? '';
    return listed.split(',').flatMap((uri) => uri.trim() || []);
  }

  async authenticate(): Promise<void> {
    this.caller = await this.#core.authenticator.authenticate(this.#arrival);
  }

  checkVersion(): void {
    const { versions } = this.#core.settings;
    if (versions.some((served) => served === this.version)) return;
    const cause = this.#arrival.version
      ? `${VERSION_HEADER} ${quote(this.version)} is not supported`
      : `The request has no ${VERSION_HEADER} header, which means ${ASSUMED_VERSION}`;
    throw new A2AError('VERSION_NOT_SUPPORTED', `${cause}. Send "${VERSION_HEADER}: ${versions[0]}"`);
  }

  async unary(operation: UnaryOperation, params: unknown): Promise<unknown> {
    const method = this.#endpoint.service[operation] as Method<Promise<Pick<StreamResponse, 'task'>>>;
    const result = await method(this.#read(operation, params), this);
    this.#taskId ??= result.task?.id;
    return result;
  }

  stream(operation: StreamingOperation, params: unknown): AsyncIterable<StreamResponse> {
    const request = this.#read(operation, params);
    this.#releaseStream = this.#core.streams.reserve();
    return (this.#endpoint.service[operation] as Method<AsyncIterable<StreamResponse>>)(request, this);
  }

  /** Names the task of a stream in the log. */
  sawFirst(event: StreamResponse): void {
    this.#taskId ??= event.task?.id;
  }

  finish(): void {
    this.#record(this.#arrival.left ? 'LEFT' : 'OK');
  }

  /** Finishes the call, and gives what the caller may be told. An unforeseen error stays in the log. */
  fail(error: unknown): A2AError {
    if (isOwnError(error)) {
      this.#record(error.reason, error.cause === undefined ? undefined : { err: error });
      return error;
    }
    if (this.#arrival.left && error === this.signal.reason) {
      this.#record('LEFT');
      return new A2AError('CONNECTION_LOST', 'The caller has left');
    }
    const reference = randomUUID();
    this.#record('INTERNAL_ERROR', { err: error, reference });
    return new A2AError('INTERNAL_ERROR', `Internal error. Reference: ${reference}`);
  }

  #read(operation: Operation, params: unknown): Metadata {
    this.#operation = operation;
    if (this.#core.closing) throw shuttingDown();
    const request: Metadata = { ...readRequest(operation, params, this.#core.settings.limits.parts) };
    if (request.tenant) throw invalidParams({ field: 'tenant', description: 'this agent has no tenants' });
    this.#taskId = request.taskId ?? request.id;
    return request;
  }

  #record(outcome: string, trouble?: { err: unknown; reference?: string }): void {
    const { log, metrics } = this.#core;
    const ms = performance.now() - this.#startedAt;
    const method = this.#operation ?? 'none';
    const labels = { agent: this.#endpoint.id, binding: this.#binding, method, outcome };
    const versionAssumed = this.#arrival.version ? undefined : ASSUMED_VERSION;
    this.#releaseStream?.();
    metrics.calls.inc(labels);
    metrics.callSeconds.observe({ method }, ms / 1000);
    if (versionAssumed) metrics.versionAssumed.inc();
    const fields = {
      ...labels,
      caller: this.caller?.id,
      taskId: this.#taskId,
      versionAssumed,
      ms: Math.round(ms),
    };
    if (trouble) log.error({ ...fields, ...trouble }, 'call failed');
    else log.info(fields, 'call');
  }
}

import { jsonRpcCodec } from '../../bindings/jsonrpc/client.ts';
import { restCodec } from '../../bindings/rest/client.ts';
import { kindsGiven } from '../../client/requirements.ts';
import type { AgentCard, AgentInterface } from '../../protocol/card-types.ts';
import type { Dialect } from '../../protocol/dialect.ts';
import { A2AError, messageOf } from '../../protocol/errors.ts';
import { readResult } from '../../protocol/read-result.ts';
import { isStreaming, type Operation, type ResultOf } from '../../protocol/service.ts';
import { isSettled, isTerminal, statusOf } from '../../protocol/task-state.ts';
import type { Metadata, StreamResponse } from '../../protocol/types.ts';
import type { Version } from '../../protocol/version-names.ts';
import { protocolOf } from '../../protocol/versions.ts';
import type { Caller, Callers } from '../callers.ts';
import { untestable } from '../finding.ts';
import type { CheckSettings } from '../options.ts';
import { type Answer, at, type Call, codeOf, isRefusal, newExchange, record, type Wire } from './answer.ts';
import { grpcWire } from './grpc.ts';
import { httpWire } from './http.ts';

export interface CheckContext {
  card: AgentCard;
  callers: Callers;
  settings: CheckSettings;
}

export interface CallOptions extends Pick<Call, 'query' | 'rewrite' | 'laterInputs'> {
  /** If a caller is named, a refusal is returned as an answer and does not skip the check. */
  as?: Caller;
  /** `null` sends none. */
  version?: string | null;
  extensions?: string[];
  /** Closes the call when it aborts. */
  leave?: AbortSignal;
  onResult?: (result: object) => void;
  /** Goes ahead even though the run was stopped. */
  isCleanup?: boolean;
}

const CHANGES_SOMETHING = /^(Send|Cancel|Create|Delete)/;
const MAX_LINGER_MS = 3000;

/** A client for one interface of the agent. It never retries or falls back, and it records every answer. */
export class Link {
  readonly binding: string;
  readonly version: Version;
  readonly isLegacy: boolean;
  readonly hasTimeline: boolean;
  readonly url: URL;
  readonly context: CheckContext;
  readonly answers: Answer[] = [];
  name: string;
  readonly #tenant: string | undefined;
  readonly #wire: Wire;
  readonly #dialect: Dialect;

  constructor(listed: AgentInterface, url: URL, version: Version, context: CheckContext) {
    this.binding = listed.protocolBinding;
    this.version = version;
    this.url = url;
    this.context = context;
    this.name = `${this.binding} ${version}`;
    this.#tenant = listed.tenant;
    const peer = { url: url.href, version, quirks: { base64Twice: context.settings.connect.base64Twice } };
    const isJsonRpc = this.binding === 'JSONRPC';
    const { jsonDialect, protoDialect, isLegacy, hasTimeline = false } = protocolOf(version);
    this.isLegacy = isLegacy;
    this.hasTimeline = hasTimeline;
    this.#dialect = isJsonRpc ? jsonDialect : protoDialect(peer.quirks);
    this.#wire =
      this.binding === 'GRPC'
        ? grpcWire(peer, context.settings.briefWaitMs)
        : httpWire((isJsonRpc ? jsonRpcCodec : restCodec)(peer), isJsonRpc);
  }

  /** The extensions that the user asked for, and those that the card requires. */
  get extensions(): string[] {
    const { card, settings } = this.context;
    const required =
      card.capabilities.extensions?.flatMap(({ uri, required }) => (required ? uri : [])) ?? [];
    return [
      ...new Set([...(settings.connect.extensions ?? []), ...required.filter((uri) => /^[!-~]+$/.test(uri))]),
    ];
  }

  /** Throws `Untestable` if the call is not permitted, or if the agent refuses or rate-limits the caller. */
  async call<Name extends Operation>(operation: Name, request: object, options: CallOptions = {}) {
    const { settings } = this.context;
    if (settings.readOnly && CHANGES_SOMETHING.test(operation))
      untestable(`Read-only mode does not call ${operation}`);
    const messageId = at(request, 'message', 'messageId');
    const answer: Answer<Name> = { ...newExchange(), operation, messageId, payloads: [], results: [] };
    const stop = options.isCleanup ? undefined : settings.signal;
    stop?.throwIfAborted();
    this.answers.push(answer);
    await this.#exchange(answer, request, options, stop);
    stop?.throwIfAborted();
    const { error } = answer;
    if (error?.meaning === 'RESOURCE_EXHAUSTED')
      untestable(`The agent limits this caller (${codeOf(error)})`, answer);
    if (error && !options.as && isRefusal(answer)) untestable(this.#whyRefused(answer), answer);
    return answer;
  }

  #whyRefused({ operation, error }: Answer): string {
    if (this.context.callers.first.credentials.withheldFrom(this.url))
      return `Credentials go to ${this.url.origin} only with --trusted-origin`;
    const { connect } = this.context.settings;
    return error?.meaning === 'UNAUTHENTICATED' && kindsGiven(connect).length === 0
      ? 'The agent wants credentials. Give them with --bearer or another connection flag'
      : `The agent refuses ${operation} to this caller`;
  }

  #headers({
    version = this.version,
    extensions: uris = this.extensions,
  }: CallOptions): Record<string, string> {
    return {
      ...(version !== null && { 'a2a-version': version }),
      ...(uris.length > 0 && { [protocolOf(this.version).extensionsHeader]: uris.join(', ') }),
    };
  }

  async #exchange(answer: Answer, given: object, options: CallOptions, stop?: AbortSignal): Promise<void> {
    const { settings, callers } = this.context;
    const { operation } = answer;
    const giveUp = new AbortController();
    const endIn = (ms: number, ending: Answer['ending'], why: string) =>
      setTimeout(() => giveUp.abort({ ending, why: `${why} after ${ms / 1000} s` }), ms);
    const waitMs = /^(Send|Subscribe)/.test(operation) ? settings.waitMs : settings.briefWaitMs;
    const timers = [endIn(waitMs, 'timeout', 'gave up')];
    const signal = AbortSignal.any([giveUp.signal, options.leave, stop].filter((one) => one !== undefined));

    const onPayload = (payload: unknown) => {
      const result = this.#read(answer, payload);
      if (!result) return;
      options.onResult?.(result);
      if (!isStreaming(operation) || timers.length > 1 || !shouldEnd(operation, result as StreamResponse))
        return;
      timers.push(endIn(Math.min(MAX_LINGER_MS, settings.briefWaitMs), 'lingered', 'still open'));
    };
    const request = this.#withTenant(given);
    const laterInputs = options.laterInputs && this.#withTenants(options.laterInputs);
    const { query, rewrite, as: caller = callers.first } = options;
    try {
      const headers = this.#headers(options);
      await this.#wire({ request, caller, headers, signal, query, rewrite, laterInputs, onPayload }, answer);
    } catch (error) {
      if (error instanceof A2AError && error.reason === 'UNTRUSTED_ORIGIN') untestable(error.message, answer);
      const own = signal.aborted ? { ending: 'left', why: 'hung up' } : undefined;
      const { ending, why } = giveUp.signal.reason ?? own ?? { ending: 'broken', why: messageOf(error) };
      answer.ending = ending;
      if (ending === 'timeout' || ending === 'broken') answer.problem = why;
      record(answer, `(${why})`);
    } finally {
      timers.forEach(clearTimeout);
    }
  }

  #withTenant(request: object): Metadata {
    return { ...request, ...(this.#tenant && { tenant: this.#tenant }) };
  }

  async *#withTenants(requests: AsyncIterable<Metadata>): AsyncGenerator<Metadata> {
    for await (const request of requests) yield this.#withTenant(request);
  }

  #read(answer: Answer, payload: unknown): ResultOf<Operation> | undefined {
    answer.payloads.push(payload);
    try {
      const result = readResult(
        answer.operation,
        this.#dialect.readResult(answer.operation, payload),
        protocolOf(this.version),
      );
      answer.results.push(result);
      return result;
    } catch (error) {
      answer.unreadable ??= messageOf(error).replace(/^.*? is not valid: /, '');
      return undefined;
    }
  }
}

function shouldEnd(operation: Operation, event: StreamResponse): boolean {
  const state = statusOf(event)?.state;
  if (state === undefined) return event.message !== undefined && operation !== 'SubscribeToTask';
  return operation === 'SendStreamingMessage' ? isSettled(state) : isTerminal(state);
}

import { type Remote, RemoteWithHeaders } from '../../client/remote-agent.ts';
import type { RemoteFiles } from '../../client/remote-files.ts';
import type { AgentInterface } from '../../protocol/card-types.ts';
import { hasReason } from '../../protocol/errors.ts';
import { type CallContext, ownerOf } from '../../protocol/service.ts';
import { type Protocol, protocolAt } from '../../protocol/versions.ts';

/** On whose behalf a call is made. */
export type OnBehalf = Pick<CallContext, 'caller' | 'extensions'> &
  Partial<Pick<CallContext, 'tenant' | 'trace'>>;

export type AssertionFor = (owner: string, audience: string) => Promise<string>;

interface Calls {
  remote: Remote;
  files: RemoteFiles;
}

export interface UpstreamCalls extends Calls {
  settings: { onBehalf?: { audience: string } };
  /** The same, with a token in place of the gateway's credentials. */
  withBearer(bearer: () => Promise<string>): Calls;
  canStream: boolean;
  notesMayAnswer: boolean;
}

interface ClientServices {
  forwardIdentity: boolean;
  assertionFor: AssertionFor;
  /** It changes whenever the upstream's card is read again. */
  connection(): UpstreamCalls;
  ready(): Promise<void>;
  onUnreachable(): void;
}

/** Percent-encoded, since an id may hold anything. */
function identityHeaders({ caller, tenant }: OnBehalf): Record<string, string> {
  const fields = { user: caller.id, 'user-scheme': caller.scheme, 'user-issuer': caller.issuer, tenant };
  return Object.fromEntries(
    Object.entries(fields).flatMap(([name, value]) =>
      value === undefined ? [] : [[`x-forwarded-${name}`, encodeURI(Buffer.from(value).toString())]],
    ),
  );
}

/** Calls to the upstream on one caller's behalf. No header of the caller's is passed on: these are made from what was verified. */
export class UpstreamClient implements Remote {
  readonly #behalf: OnBehalf;
  readonly #services: ClientServices;
  readonly #headers: Record<string, string>;
  #signed: { over: UpstreamCalls; calls: Calls } | undefined;

  constructor(behalf: OnBehalf, services: ClientServices) {
    this.#behalf = behalf;
    this.#services = services;
    this.#headers = { ...behalf.trace, ...(services.forwardIdentity && identityHeaders(behalf)) };
  }

  get interface(): AgentInterface {
    return this.#services.connection().remote.interface;
  }

  get notesMayAnswer(): boolean {
    return this.#services.connection().notesMayAnswer;
  }

  get canStream(): boolean {
    return this.#services.connection().canStream;
  }

  get files(): RemoteFiles {
    return this.#calls().files.with({ headers: this.#headers });
  }

  /** To be awaited before anything else is used. */
  ready(): Promise<void> {
    return this.#services.ready();
  }

  readonly call: Remote['call'] = (operation, request, options) =>
    this.#remote()
      .call(operation, request, options)
      .catch((error) => {
        if (hasReason(error, 'UNREACHABLE')) this.#services.onUnreachable();
        throw error;
      });

  readonly stream: Remote['stream'] = (operation, request, options) =>
    this.#remote().stream(operation, request, options);

  #calls(): Calls {
    const over = this.#services.connection();
    const audience = over.settings.onBehalf?.audience;
    if (audience === undefined) return over;
    const bearer = () =>
      this.#services.assertionFor(ownerOf(this.#behalf.caller, this.#behalf.tenant), audience);
    if (this.#signed?.over !== over) this.#signed = { over, calls: over.withBearer(bearer) };
    return this.#signed.calls;
  }

  #remote(): Remote {
    const { remote } = this.#calls();
    const { extensions } = this.#behalf;
    const { extensionsHeader } = protocolAt(remote.interface) as Protocol;
    return new RemoteWithHeaders(remote, {
      ...this.#headers,
      ...(extensions.length > 0 && { [extensionsHeader]: extensions.join(', ') }),
    });
  }
}

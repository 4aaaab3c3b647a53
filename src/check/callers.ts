import { randomUUID } from 'node:crypto';
import type { SendHttp, TlsIdentity } from '../bindings/transport.ts';
import { Credentials, type RequestAuth } from '../client/credentials.ts';
import { httpSender } from '../client/http-sender.ts';
import { addressesOn } from '../client/interfaces.ts';
import { type ConnectOptions, withDefaults } from '../client/options.ts';
import { platformHttp } from '../client/platform.ts';
import { overFetch, type RawHttp } from '../client/raw-http.ts';
import type { AgentCard } from '../protocol/card-types.ts';
import { A2AError } from '../protocol/errors.ts';
import { hostRule, notAllowed } from './hosts.ts';
import type { CheckSettings } from './options.ts';
import type { Secrets } from './secrets.ts';

/** One identity under which requests are made. */
export interface Caller {
  credentials: Credentials;
  /** Refuses hosts that are not allowed, after a redirect too. */
  send: SendHttp;
  authFor(url: URL): Promise<RequestAuth>;
  tlsFor(url: URL): TlsIdentity | undefined;
}

export interface Callers {
  first: Caller;
  anonymous: Caller;
  /** Has a made-up credential of each kind that can be made up. */
  forged: Caller;
  second?: Caller;
  /** For addresses that the user named in an option. These need no `--allow-host`. */
  sendAnonymous: SendHttp;
}

export function callersFor(given: URL, settings: CheckSettings, secrets: Secrets, card?: AgentCard): Callers {
  const { fetch, connectTimeoutMs, idleTimeoutMs, tls, trustedOrigins } = withDefaults(settings.connect);
  const mayContact = hostRule(given, settings);
  const shared = { trustedOrigins, tls: tls?.ca ? { ca: tls.ca } : undefined };
  const carry = async (identity?: TlsIdentity) =>
    fetch ? overFetch(fetch) : platformHttp(connectTimeoutMs, identity);
  const bare: RawHttp = async (request) => (await carry(shared.tls))(request);
  const sendAnonymous = httpSender(
    bare,
    new Credentials({}, []),
    Math.min(idleTimeoutMs, settings.briefWaitMs),
  );

  function caller(options: ConnectOptions): Caller {
    secrets.addFrom(options);
    const credentials = new Credentials(options, [given.origin], card && { card, sendAnonymous });
    const tlsFor = (url: URL) => (credentials.trusts(url) ? options.tls : shared.tls);
    const guarded: RawHttp = async (request) => {
      const url = new URL(request.url);
      if (!mayContact(url)) throw new A2AError('UNTRUSTED_ORIGIN', notAllowed(url));
      secrets.add(request.headers.authorization);
      return (await carry(tlsFor(url)))(request);
    };
    async function authFor(url: URL) {
      const auth = await credentials.authFor(url);
      secrets.add(...Object.values(auth.headers));
      return auth;
    }
    return { credentials, tlsFor, authFor, send: httpSender(guarded, credentials, idleTimeoutMs) };
  }

  const origins = (card ? addressesOn(card, given.href) : []).flatMap((url) => url?.origin ?? []);
  const madeUp = `tasuki-check-${randomUUID()}`;
  const basic = { username: 'tasuki-check', password: madeUp };
  return {
    first: caller(settings.connect),
    anonymous: caller(shared),
    // These are no secret, so they may go to any interface.
    forged: caller({ ...shared, trustedOrigins: origins, bearer: madeUp, apiKey: madeUp, basic }),
    second: settings.secondCaller && caller({ ...shared, ...settings.secondCaller }),
    sendAnonymous,
  };
}

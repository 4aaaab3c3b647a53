import type { AgentClient } from '../client/agent-client.ts';
import { connect } from '../client/connect.ts';
import { fallbackNotice } from '../client/discover.ts';
import { type ConnectOptions, HEADER_NAME } from '../client/options.ts';
import { A2AError } from '../protocol/errors.ts';
import { readJsonFile, readTextFile } from '../server/options/files.ts';
import { parseHttpUrl, requireHttpUrl } from '../support/urls.ts';
import { BINDING_OF_FLAG, type ConnectionFlags } from './connection-flags.ts';
import { asUsage } from './exit.ts';
import { remark } from './output.ts';

function pairOf(text: string, flag: string, form: string): [string, string] {
  const colon = text.indexOf(':');
  if (colon < 1) throw new Error(`${flag} takes ${form}`);
  return [text.slice(0, colon), text.slice(colon + 1)];
}

function deadline(timeoutSeconds: number): AbortSignal {
  const controller = new AbortController();
  const giveUp = () => controller.abort(new A2AError('TIMEOUT', `Gave up after ${timeoutSeconds} s`));
  setTimeout(giveUp, timeoutSeconds * 1000).unref();
  return controller.signal;
}

/** The error does not quote the value, which may be a secret. */
function requireHeaderText(value: string | undefined, flag: string): void {
  if (value && /[^ -~]/.test(value.trim())) throw new Error(`${flag} takes printable ASCII on one line`);
}

function headerIn(line: string, flag: string): [string, string] {
  const [name, value] = pairOf(line, flag, '"Name: value"');
  if (!HEADER_NAME.test(name)) throw new Error(`${flag} takes "Name: value", with no space in the name`);
  requireHeaderText(value, flag);
  return [name, value];
}

/** `prefix` is how the names of these flags begin. */
export function credentialsFrom(
  { bearer, apiKey, basic, header = [] }: Pick<ConnectionFlags, 'bearer' | 'apiKey' | 'basic' | 'header'>,
  prefix = '--',
): Pick<ConnectOptions, 'bearer' | 'apiKey' | 'basic' | 'headers'> {
  requireHeaderText(bearer, `${prefix}bearer`);
  requireHeaderText(apiKey, `${prefix}api-key`);
  const [username, password = ''] = basic ? pairOf(basic, `${prefix}basic`, 'user:password') : [];
  return {
    bearer,
    apiKey,
    basic: username ? { username, password } : undefined,
    headers: Object.fromEntries(header.map((line) => headerIn(line, `${prefix}header`))),
  };
}

function oauthFrom(flags: ConnectionFlags): ConnectOptions['oauth'] {
  const request = {
    issuer: flags.oauthIssuer,
    tokenUrl: flags.oauthTokenUrl,
    scopes: flags.oauthScope,
    audience: flags.oauthAudience,
    resource: flags.oauthResource,
  };
  if (!flags.oauthClient) {
    if (Object.values(request).some(Boolean))
      throw new Error('Every other --oauth flag needs --oauth-client');
    return undefined;
  }
  const [clientId, clientSecret] = pairOf(flags.oauthClient, '--oauth-client', 'id:secret');
  return { clientId, clientSecret, ...request };
}

function optionsFrom(flags: ConnectionFlags): ConnectOptions {
  if (flags.tlsKey && !flags.tlsCert) throw new Error('--tls-key needs --tls-cert');
  const [ca, cert, key] = [flags.tlsCa, flags.tlsCert, flags.tlsKey].map(
    (file) => file && readTextFile(file, 'the PEM file'),
  );
  const { trustedKeys } = flags;
  return {
    ...credentialsFrom(flags),
    oauth: oauthFrom(flags),
    tls: ca || cert ? { ca, cert, key: key ?? cert } : undefined,
    trustedOrigins: flags.trustedOrigin?.map((origin) => requireHttpUrl(origin).origin),
    trustedKeys:
      trustedKeys === undefined
        ? undefined
        : (parseHttpUrl(trustedKeys) ?? (readJsonFile(trustedKeys, 'the key set') as object)),
    bindings: flags.transport && [BINDING_OF_FLAG[flags.transport]],
    versions: flags.a2aVersion && [flags.a2aVersion],
    extensions: flags.extension,
    signal: flags.timeout === undefined ? undefined : deadline(flags.timeout),
  };
}

/** Checks `url` too. The time limit starts now. */
export function connectOptions(flags: ConnectionFlags, url?: string): Promise<ConnectOptions> {
  return asUsage(() => {
    if (url !== undefined) requireHttpUrl(url);
    return optionsFrom(flags);
  });
}

export async function connectWithFlags(
  url: string,
  flags: ConnectionFlags,
): Promise<{ agent: AgentClient; signal?: AbortSignal }> {
  const options = await connectOptions(flags, url);
  const agent = await connect(url, options);
  const notice = fallbackNotice(requireHttpUrl(url), agent.card, agent.cardUrl);
  if (notice) remark(notice);
  return { agent, signal: options.signal };
}

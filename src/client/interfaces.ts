import { httpTransport } from '../bindings/http-transport.ts';
import { jsonRpcCodec } from '../bindings/jsonrpc/client.ts';
import { restCodec } from '../bindings/rest/client.ts';
import type { SendHttp, Transport } from '../bindings/transport.ts';
import type { AgentCard, AgentInterface } from '../protocol/card-types.ts';
import { A2AError, quote } from '../protocol/errors.ts';
import { STABLE_VERSIONS, VERSIONS } from '../protocol/version-names.ts';
import { type Protocol, protocolAt } from '../protocol/versions.ts';
import { parseHttpUrl } from '../support/urls.ts';
import type { Credentials } from './credentials.ts';
import type { ClientSettings } from './options.ts';
import { platformGrpc } from './platform.ts';

export interface Route {
  listed: AgentInterface;
  transport: Transport;
}

interface RouteOptions {
  settings: ClientSettings;
  credentials: Credentials;
  send: SendHttp;
  /** What a relative address on the card is relative to. */
  cardUrl?: string;
}

interface Candidate {
  listed: AgentInterface;
  url: URL;
  protocol: Protocol;
}

/** A bare `host:port` does not say whether it has TLS. It has, unless the same host serves plain HTTP or is this machine. */
function grpcUrl(address: string, siblings: (URL | undefined)[]): URL | undefined {
  const bare = address.replace(/^dns:(\/\/\/)?/, '');
  if (bare.includes('://')) return parseHttpUrl(bare.replace(/^grpc(s?):/, 'http$1:'));
  const hostname = parseHttpUrl(`https://${bare}`)?.hostname ?? '';
  const protocols = siblings.flatMap((url) => (url?.hostname === hostname ? url.protocol : []));
  const isPlain =
    protocols.length > 0
      ? !protocols.includes('https:')
      : /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
  return parseHttpUrl(`${isPlain ? 'http' : 'https'}://${bare}`);
}

/** The origin of each of a card's interfaces, gRPC's as if it were HTTP. */
export function addressesOn({ supportedInterfaces }: AgentCard, cardUrl?: string): (URL | undefined)[] {
  const http = supportedInterfaces.map(({ url, protocolBinding }) =>
    protocolBinding === 'GRPC' ? undefined : parseHttpUrl(url, cardUrl),
  );
  const siblings = [...http, parseHttpUrl(cardUrl ?? '')];
  return supportedInterfaces.map(({ url, protocolBinding }, index) =>
    protocolBinding === 'GRPC' ? grpcUrl(url, siblings) : http[index],
  );
}

function transportFor(
  { listed, url, protocol: { version, extensionsHeader } }: Candidate,
  { settings, credentials, send }: RouteOptions,
): Transport {
  const { extensions = [], base64Twice, maxResponseLength } = settings;
  const peer = { url: url.href, version, quirks: { base64Twice } };
  const headers = {
    'a2a-version': version,
    ...(extensions.length > 0 && { [extensionsHeader]: extensions.join(', ') }),
  };
  if (listed.protocolBinding === 'GRPC' && platformGrpc) {
    return platformGrpc(peer, {
      ...settings,
      headers: async () => ({ ...(await credentials.authFor(url)).headers, ...headers }),
    });
  }
  return httpTransport((listed.protocolBinding === 'JSONRPC' ? jsonRpcCodec : restCodec)(peer), {
    send,
    headers,
    maxResponseLength,
  });
}

function noUsableInterface(
  { supportedInterfaces }: AgentCard,
  bindings: string[],
  versions: readonly string[],
): A2AError {
  const offered = supportedInterfaces.map((one) =>
    quote(`${one.protocolBinding} ${one.protocolVersion} at ${one.url}`),
  );
  return new A2AError(
    supportedInterfaces.some((listed) => versions.includes(protocolAt(listed)?.version ?? ''))
      ? 'UNSUPPORTED_OPERATION'
      : 'VERSION_NOT_SUPPORTED',
    `The card has no interface for ${bindings.join(' or ')} in A2A ${versions.join(' or ')}. It lists ${offered.slice(0, 10).join(', ')}`,
  );
}

/** The interfaces of a card that this client can use, best first (§8.3.2). There is at least one. */
export function chooseRoutes(card: AgentCard, options: RouteOptions): Route[] {
  const { settings, credentials, cardUrl } = options;
  // A given `fetch` is meant to carry everything, and it cannot carry gRPC.
  const spoken = ['JSONRPC', 'HTTP+JSON', ...(platformGrpc && !settings.fetch ? ['GRPC'] : [])];
  const bindings = settings.bindings?.filter((binding) => spoken.includes(binding)) ?? spoken;
  const versions = VERSIONS.filter((version) =>
    (settings.versions ?? STABLE_VERSIONS).some((chosen) => chosen === version),
  );
  const addresses = addressesOn(card, cardUrl);

  const rank = ({ listed: { protocolBinding }, protocol }: Candidate) =>
    settings.bindings
      ? bindings.indexOf(protocolBinding)
      : Number(protocolBinding !== protocol.preferredBinding);
  const usable = versions.flatMap((version) =>
    card.supportedInterfaces
      .flatMap((listed, index): Candidate | [] => {
        const url = addresses[index];
        const protocol = protocolAt(listed);
        return url && bindings.includes(listed.protocolBinding) && protocol?.version === version
          ? { listed, url, protocol }
          : [];
      })
      .sort((a, b) => rank(a) - rank(b)),
  );
  const [best] = usable;
  if (!best) throw noUsableInterface(card, settings.bindings ?? spoken, versions);
  // An earlier version would ignore a precondition, so a client that has a timeline does not fall back to one.
  const trusted = usable.filter(
    ({ url, protocol }) =>
      !credentials.withheldFrom(url) && protocol.hasTimeline === best.protocol.hasTimeline,
  );
  if (trusted.length === 0) {
    throw new A2AError(
      'UNTRUSTED_ORIGIN',
      `The card points to another origin, ${best.url.origin}. Credentials go there only if it is in trustedOrigins`,
    );
  }
  return trusted.map((candidate) => ({
    listed: candidate.listed,
    transport: transportFor(candidate, options),
  }));
}

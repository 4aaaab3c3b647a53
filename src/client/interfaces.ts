import { httpTransport } from '../bindings/http-transport.ts';
import { jsonRpcCodec } from '../bindings/jsonrpc/client.ts';
import { restCodec } from '../bindings/rest/client.ts';
import type { ClientCodec, SendHttp, Transport } from '../bindings/transport.ts';
import type { AgentCard, AgentInterface } from '../protocol/card-types.ts';
import { A2AError, quote } from '../protocol/errors.ts';
import { CURRENT_VERSION } from '../protocol/version.ts';
import { parseHttpUrl } from './addresses.ts';
import type { Credentials } from './credentials.ts';
import type { ClientSettings } from './options.ts';

const CODECS = new Map<string, (url: string) => ClientCodec>([
  ['JSONRPC', jsonRpcCodec],
  ['HTTP+JSON', restCodec],
]);

export interface Route {
  listed: AgentInterface;
  transport: Transport;
}

export interface Means {
  settings: ClientSettings;
  credentials: Credentials;
  send: SendHttp;
  /** What a relative address on the card is relative to. */
  cardUrl?: string;
}

function noUsableInterface({ supportedInterfaces }: AgentCard, bindings: string[]): A2AError {
  const offered = supportedInterfaces.map((one) =>
    quote(`${one.protocolBinding} ${one.protocolVersion} at ${one.url}`),
  );
  const isVersion = supportedInterfaces.every(({ protocolVersion }) => protocolVersion !== CURRENT_VERSION);
  return new A2AError(
    isVersion ? 'VERSION_NOT_SUPPORTED' : 'UNSUPPORTED_OPERATION',
    `The card has no interface for ${bindings.join(' or ')} in A2A ${CURRENT_VERSION}. It lists ${offered.slice(0, 10).join(', ')}`,
  );
}

/** The interfaces of a card that this client can use, best first (§8.3.2). There is at least one. */
export function chooseRoutes(card: AgentCard, { settings, credentials, send, cardUrl }: Means): Route[] {
  const wanted: string[] = settings.bindings ?? [...CODECS.keys()];
  const usable = card.supportedInterfaces.flatMap((listed) => {
    const url = parseHttpUrl(listed.url, cardUrl);
    const codec = wanted.includes(listed.protocolBinding) && CODECS.get(listed.protocolBinding);
    return url && codec && listed.protocolVersion === CURRENT_VERSION ? { listed, url, codec } : [];
  });
  if (settings.bindings) {
    usable.sort(
      (a, b) => wanted.indexOf(a.listed.protocolBinding) - wanted.indexOf(b.listed.protocolBinding),
    );
  }
  const [best] = usable;
  if (!best) throw noUsableInterface(card, wanted);
  const trusted = usable.filter(({ url }) => !credentials.withheldFrom(url));
  if (trusted.length === 0) {
    throw new A2AError(
      'UNTRUSTED_ORIGIN',
      `The card points to another origin, ${best.url.origin}. Credentials go there only if it is among the trusted origins`,
    );
  }
  const { maxResponseLength } = settings;
  return trusted.map(({ listed, url, codec }) => ({
    listed,
    transport: httpTransport(codec(url.href), {
      send,
      headers: { 'a2a-version': listed.protocolVersion },
      maxResponseLength,
    }),
  }));
}

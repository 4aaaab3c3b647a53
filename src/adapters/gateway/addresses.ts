import { addressesOn } from '../../client/interfaces.ts';
import type { AgentCard, AgentInterface } from '../../protocol/card-types.ts';
import { type FilesParams, filesParamsOf, parseFileUrl } from '../../protocol/files.ts';
import { parseHttpUrl } from '../../support/urls.ts';

const THIS_MACHINE = ['localhost', '127.0.0.1', '0.0.0.0', '[::1]', '[::]'];
const HIDDEN = '[upstream]';

/**
 * The card's interfaces as the gateway calls them. A card often gives the address that its agent has for itself, or
 * the gateway's. So it chooses only paths and gRPC's port, unless it names an origin that the operator trusts.
 */
export function interfacesToCall(
  card: AgentCard,
  configured: URL,
  trustedOrigins: string[],
  cardUrl?: string,
): AgentInterface[] {
  const addresses = addressesOn(card, cardUrl);
  return card.supportedInterfaces.flatMap((listed, index) => {
    const url = addresses[index];
    if (!url) return [];
    if (trustedOrigins.includes(url.origin)) return { ...listed, url: url.href };
    if (listed.protocolBinding !== 'GRPC')
      return { ...listed, url: configured.origin + url.pathname + url.search };
    const port = url.port || (url.protocol === 'https:' ? 443 : 80);
    return { ...listed, url: `${configured.protocol}//${configured.hostname}:${port}` };
  });
}

/** The card's addresses for files, by the same rule. */
export function filesToCall(
  card: AgentCard,
  configured: URL,
  trustedOrigins: string[],
): FilesParams | undefined {
  const params = filesParamsOf(card);
  const toCall = (address = '') => {
    const url = parseHttpUrl(address);
    return (
      url && (trustedOrigins.includes(url.origin) ? url.href : configured.origin + url.pathname + url.search)
    );
  };
  const downloadUrl = toCall(params?.downloadUrl);
  return downloadUrl ? { ...params, downloadUrl, uploadUrl: toCall(params?.uploadUrl) } : undefined;
}

const literal = (text: string) => text.replace(/[^\w]/g, '\\$&');

function patternFor({ hostname, port, protocol }: URL): string {
  if (THIS_MACHINE.includes(hostname))
    return `(?:${THIS_MACHINE.map(literal).join('|')}):${port || (protocol === 'https:' ? 443 : 80)}(?!\\d)`;
  const host = literal(hostname);
  // A name with no dot, such as `billing`, is a plain word unless it stands in an address.
  return /[.:]/.test(hostname)
    ? `(?<![\\w.-])${host}(?![\\w-]|\\.\\w)(?::\\d+)?`
    : `(?:(?<=//)${host}(?![\\w.-])(?::\\d+)?|(?<![\\w.-])${host}:\\d+)`;
}

/** Takes an upstream's addresses out of what callers are shown. */
export class Concealer {
  readonly #pattern: RegExp;

  constructor(addresses: URL[]) {
    const hosts = [...new Set(addresses.map(patternFor))].join('|');
    this.#pattern = new RegExp(`(?:(?:https?|grpcs?|wss?)://)?(?:${hosts})(?:/[^\\s"'<>)]*)?`, 'gi');
  }

  text(text: string): string {
    return text.replace(this.#pattern, HIDDEN);
  }

  reveals(text: string): boolean {
    return text.search(this.#pattern) >= 0;
  }

  /** Every string of a JSON value, keys included. */
  json<Value>(value: Value): Value {
    const strings = /"(?:[^"\\]|\\.)*"/g;
    return JSON.parse(
      JSON.stringify(value).replace(strings, (quoted) => JSON.stringify(this.text(JSON.parse(quoted)))),
    );
  }
}

/** Says where to get a file that is at any of the upstream's addresses, if it is a stored one or lies under one of `paths`. */
export function fileLocator(configured: URL, paths: string[], concealer: Concealer) {
  return (address: string): string | undefined => {
    const url = parseHttpUrl(address);
    // An encoded slash or dot could lead out of the path once the upstream has decoded it.
    if (!url || !concealer.reveals(url.origin) || /%2f|%5c|%2e|;/i.test(url.pathname)) return undefined;
    const isFile = parseFileUrl(url.href) || paths.some((path) => url.pathname.startsWith(path));
    return isFile ? configured.origin + url.pathname + url.search : undefined;
  };
}

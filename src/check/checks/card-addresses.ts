import { addressesOn } from '../../client/interfaces.ts';
import { quote } from '../../protocol/errors.ts';
import { isRecord } from '../../support/json.ts';
import { describeUrl } from '../../support/urls.ts';
import type { Check } from '../check.ts';
import { type Finding, fail, type HasEvidence, orSkip, pass, skip, untestable, warn } from '../finding.ts';
import { isSameHost, rangeOf } from '../hosts.ts';
import { anonymousProbe, isFromService } from '../scenarios/probe.ts';
import { SECRET_PARAMETER } from '../secrets.ts';
import { cardIn } from '../served-card.ts';
import type { Subject } from '../subject.ts';
import { isRefusal } from '../wire/answer.ts';
import { cardRule, unversionedCard } from './card-rule.ts';
import { extendedCard } from './card-serving.ts';

interface Address {
  url: URL;
  isGrpc: boolean;
  source: HasEvidence;
}

/** The card's addresses for both 1.0 and 0.3 clients. A proxy that rewrites the card often forgets one set. */
function addressesIn(document: unknown, source: HasEvidence, cardUrl: string): Address[] {
  if (!isRecord(document)) return [];
  const { supportedInterfaces: _current, ...old } = document;
  return [document, old].flatMap((fields) => {
    const { card } = cardIn(fields);
    return addressesOn(card, cardUrl).flatMap((url, index) =>
      url ? { url, source, isGrpc: card.supportedInterfaces[index]?.protocolBinding === 'GRPC' } : [],
    );
  });
}

function publicAddresses({ served, previews }: Subject): Address[] {
  const addresses = [served, ...previews].flatMap((one) => addressesIn(one.frames[0], one, one.http.url));
  return addresses.length > 0 ? addresses : untestable('The card has no address');
}

async function allAddresses(subject: Subject): Promise<Address[]> {
  const cardUrl = subject.served.http.url;
  const link = subject.links.find(({ binding }) => binding !== 'GRPC');
  const [old, extended] = [
    await orSkip(() => unversionedCard(subject)),
    link && (await orSkip(() => extendedCard(link))),
  ];
  return [
    ...publicAddresses(subject),
    ...('frames' in old ? addressesIn(old.frames[0], old, cardUrl) : []),
    ...(extended && 'payloads' in extended ? addressesIn(extended.payloads[0], extended, cardUrl) : []),
  ];
}

/** Finds interfaces on other origins that need no credentials, although the given address or the card requires them. */
async function unguardedInterfaces({ url, links, card }: Subject): Promise<Finding[]> {
  const probes = await Promise.all(links.map(async (link) => ({ link, answer: await anonymousProbe(link) })));
  const here = probes.filter(({ link }) => link.url.origin === url.origin);
  const isGuarded =
    here.length > 0 ? here.some(({ answer }) => isRefusal(answer)) : card.securityRequirements?.length;
  return probes
    .filter(
      ({ link, answer }) =>
        link.url.origin !== url.origin && !isRefusal(answer) && isFromService(link, answer),
    )
    .flatMap(({ link, answer }) =>
      isGuarded ? fail(`${link.url.origin} is not the given address, and serves anyone`, answer) : [],
    );
}

const isInternal = (url: URL) => /^(loopback|private|uniqueLocal|linkLocal)$/.test(rangeOf(url));

async function bypasses(subject: Subject): Promise<Finding[]> {
  const { url: given, served } = subject;
  const found = await unguardedInterfaces(subject);
  for (const { url, isGrpc, source } of await allAddresses(subject)) {
    // gRPC commonly has a port of its own.
    if (isSameHost(url, given) && (isGrpc || url.port === given.port)) continue;
    const isOutOfReach = isInternal(url) && !isInternal(given);
    found.push(
      isOutOfReach
        ? fail(`${url.origin} is an internal address`, source)
        : warn(
            `${url.origin} is not the given address, so callers go round whatever stands at ${given.origin}`,
            source,
          ),
    );
  }
  return found.length > 0 ? found : [pass('Every address leads to the given host', served)];
}

export const CARD_ADDRESSES: Check[] = [
  {
    id: 'card-addresses-dialable',
    title: "The card's addresses are absolute and can be dialled",
    section: '8.3.1',
    fix: 'Put the public URL on the card, not the address that the server binds.',
    run: cardRule('None is relative or a wildcard', (_document, subject) => [
      ...subject.card.supportedInterfaces.flatMap(({ url, protocolBinding }) =>
        protocolBinding === 'GRPC' || URL.canParse(url) ? [] : `${quote(url)} is not an absolute URL`,
      ),
      ...publicAddresses(subject).flatMap(({ url }) =>
        rangeOf(url) === 'unspecified' ? `${url.host} is a wildcard address` : [],
      ),
    ]),
  },
  {
    id: 'card-no-bypass',
    title: "The card's addresses do not bypass a gateway",
    section: '8.3.1',
    fix: "Have the gateway rewrite every address: supportedInterfaces, 0.3's url and additionalInterfaces, and the extended card's. Close the upstream to others.",
    run: bypasses,
  },
  {
    id: 'card-addresses-encrypted',
    title: 'Interfaces off this machine use TLS',
    section: '7.1',
    fix: 'Serve HTTPS and gRPC over TLS, and say so on the card. Behind a proxy, set the public URL.',
    run(subject) {
      const remote = publicAddresses(subject).filter(
        ({ url }) => !/^(loopback|unspecified)$/.test(rangeOf(url)),
      );
      if (remote.length === 0) return skip('Every address is on this machine');
      // The specification requires TLS only in production, and a private address may not be production.
      return remote.map(({ url, source }) =>
        url.protocol === 'https:'
          ? pass('They use TLS', source)
          : (isInternal(url) ? warn : fail)(`${describeUrl(url)} has no TLS`, source),
      );
    },
  },
  {
    id: 'card-no-credentials',
    title: "The card's addresses hold no credentials",
    section: '14.3',
    fix: 'Take the credentials off the card, change them, and declare a security scheme.',
    advisory: true,
    run: cardRule('None does', (_document, subject) =>
      publicAddresses(subject).flatMap(({ url }) => {
        const hasKey = [...url.searchParams.keys()].some((name) => SECRET_PARAMETER.test(name));
        return url.username || url.password || hasKey ? `the address of ${describeUrl(url)} holds one` : [];
      }),
    ),
  },
];

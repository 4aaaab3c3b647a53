import { addressesOn } from '../client/interfaces.ts';
import { BINDINGS } from '../protocol/binding-names.ts';
import { protocolAt } from '../protocol/versions.ts';
import { callersFor } from './callers.ts';
import { type Finding, fail, skip } from './finding.ts';
import { hostRule, notAllowed } from './hosts.ts';
import type { CheckSettings } from './options.ts';
import { Receiver } from './receiver.ts';
import type { Secrets } from './secrets.ts';
import { findPreviewCards, findServedCard, type PreviewCard, type ServedCard } from './served-card.ts';
import { type CheckContext, Link } from './wire/link.ts';

/** The agent that is being checked. */
export interface Subject extends CheckContext {
  url: URL;
  served: ServedCard;
  /** `card` has their interfaces too. */
  previews: PreviewCard[];
  links: Link[];
  /** Why each of the card's other interfaces is not called. */
  unlinked: Finding[];
  receiver: Receiver;
}

const MAX_LINKS = 12;

function addLinks(subject: Subject): void {
  const { card, served, settings, links, unlinked } = subject;
  const { bindings = BINDINGS, versions, fetch } = settings.connect;
  const mayContact = hostRule(subject.url, settings);
  const addresses = addressesOn(card, served.http.url);
  const seen = new Set<string>();
  for (const [index, listed] of card.supportedInterfaces.entries()) {
    const { protocolBinding: binding, protocolVersion, tenant } = listed;
    const version = protocolAt(listed)?.version;
    const url = addresses[index];
    const key = JSON.stringify([binding, version, url, tenant]);
    const omit = (finding: Finding) => unlinked.push({ ...finding, via: `${binding} ${protocolVersion}` });
    if (seen.has(key)) continue;
    seen.add(key);
    if (!version || !BINDINGS.some((one) => one === binding)) omit(skip('The checker does not speak it'));
    else if (!bindings.some((one) => one === binding) || versions?.includes(version) === false)
      omit(skip('Not chosen'));
    else if (binding === 'GRPC' && fetch) omit(skip('The given fetch cannot carry gRPC'));
    else if (!url) omit(fail('Its address is not a URL', served));
    else if (!mayContact(url)) omit(skip(notAllowed(url)));
    else if (links.length === MAX_LINKS) omit(skip(`Only the first ${MAX_LINKS} interfaces are checked`));
    else {
      const link = new Link(listed, url, version, subject);
      const alike = links.filter((other) => other.binding === binding && other.version === version).length;
      if (alike > 0) link.name += ` (${alike + 1})`;
      links.push(link);
    }
  }
}

export async function openSubject(url: URL, settings: CheckSettings, secrets: Secrets): Promise<Subject> {
  const { first } = callersFor(url, settings, secrets);
  const served = await findServedCard(url, first, settings);
  const previews = await findPreviewCards(served, first, settings);
  const supportedInterfaces = [
    ...served.card.supportedInterfaces,
    ...previews.flatMap((one) => one.interfaces),
  ];
  const card = { ...served.card, supportedInterfaces };
  for (const address of addressesOn(card, served.http.url)) if (address) secrets.addFromQuery(address);
  const callers = callersFor(url, settings, secrets, card);
  // Failing to get a token is an error in the user's setup, not a fault of the agent.
  await callers.first.authFor(url);
  const receiver = new Receiver(url, settings, secrets);
  const subject: Subject = {
    url,
    served,
    previews,
    card,
    callers,
    settings,
    receiver,
    links: [],
    unlinked: [],
  };
  addLinks(subject);
  return subject;
}

import { CARD_PATH } from '../../protocol/read-card.ts';
import { protocolOf } from '../../protocol/versions.ts';
import { type Check, onEach } from '../check.ts';
import { fail, listed, pass, skip } from '../finding.ts';
import { describeOutcome, requireCapability, scenario } from '../scenarios/shared.ts';
import { contentTypeOf } from '../wire/http.ts';
import { legacyCardProblems } from '../wire/legacy-shape.ts';
import type { Link } from '../wire/link.ts';
import { getOrSkip, unversionedCard } from './card-rule.ts';

export const JSON_TYPES = ['application/json', 'application/a2a+json'];

export const extendedCard = scenario(async (link: Link) => {
  requireCapability(link, 'extendedAgentCard');
  return link.call('GetExtendedAgentCard', {});
});

export const CARD_SERVING: Check[] = [
  {
    id: 'card-well-known',
    title: 'The card is at the well-known path',
    section: '8.2',
    fix: `Serve the card at ${CARD_PATH}.`,
    advisory: true,
    run({ url, served }) {
      if (served.askedUrl.endsWith(CARD_PATH)) return pass('It is there', served);
      return url.pathname.endsWith('.json')
        ? skip("The card's own address was given")
        : fail(`It is only at ${served.askedUrl}`, served);
    },
  },
  {
    id: 'card-content-type',
    title: 'The card is served as JSON',
    section: '14.3',
    fix: 'Send Content-Type: application/json.',
    advisory: true,
    run: ({ served }) =>
      (JSON_TYPES.includes(contentTypeOf(served)) ? pass : fail)(
        `Its type is ${contentTypeOf(served) || 'not given'}`,
        served,
      ),
  },
  {
    id: 'card-cache-control',
    title: 'The card says how long it may be cached',
    section: '8.6.1',
    fix: 'Send Cache-Control with a max-age.',
    advisory: true,
    run: ({ served }) =>
      /\bmax-age=\d/i.test(served.http.headers.get('cache-control') ?? '')
        ? pass('It has a max-age', served)
        : fail('It has no Cache-Control with a max-age', served),
  },
  {
    id: 'card-etag',
    title: 'The card has an ETag',
    section: '8.6.1',
    fix: "Send an ETag made from the card's content.",
    advisory: true,
    run: ({ served }) =>
      served.http.headers.get('etag') ? pass('It has one', served) : fail('It has none', served),
  },
  {
    id: 'card-not-modified',
    title: 'An unchanged card is not sent again',
    section: '8.6.2',
    fix: 'Answer 304 when If-None-Match has the current ETag, and keep the ETag the same while the card is.',
    advisory: true,
    async run({ served, callers, settings }) {
      const etag = served.http.headers.get('etag');
      if (!etag) return skip('The card has no ETag');
      const headers = { ...served.headers, 'if-none-match': etag };
      const again = await getOrSkip(callers.first, served.http.url, headers, settings);
      const { status, headers: answered } = again.http;
      if (status === 304) return pass('A conditional request got HTTP 304', again);
      const change = (answered.get('etag') ?? etag) === etag ? '' : ', with another ETag';
      return fail(`A conditional request got HTTP ${status}${change}`, again);
    },
  },
  {
    id: 'card-for-old-clients',
    title: 'A 0.3 client can read the card of an agent that speaks 0.3',
    section: '3.6.2',
    fix: 'When a request names no version, add the fields of 0.3, such as url and protocolVersion.',
    advisory: true,
    async run(subject) {
      if (
        !subject.card.supportedInterfaces.some(({ protocolVersion }) => protocolOf(protocolVersion).isLegacy)
      )
        return skip('The card has no 0.3 interface');
      const fetched = await unversionedCard(subject);
      const problems = legacyCardProblems(fetched.frames[0]);
      return problems.length > 0
        ? fail(listed(problems), fetched)
        : pass('It has the fields of 0.3', fetched);
    },
  },
  {
    id: 'extended-card-served',
    title: 'A declared extended card is served',
    section: '3.1.11',
    fix: 'Configure the extended card, or set capabilities.extendedAgentCard to false.',
    run: onEach(async (link) => {
      const answer = await extendedCard(link);
      // Tasuki's schema of 0.3 has too little of a card to validate one.
      const isServed = link.isLegacy && link.binding === 'GRPC' ? answer.payloads[0] : answer.results[0];
      return isServed ? pass('It is served', answer) : fail(describeOutcome(answer), answer);
    }),
  },
];

import { checkCard } from '../../client/card-trust.ts';
import { A2AError, messageOf } from '../../protocol/errors.ts';
import { type CardSignature, headerOf } from '../../protocol/signing/verify-card.ts';
import { parseHttpUrl } from '../../support/urls.ts';
import type { Check } from '../check.ts';
import { fail, listed, pass, skip, untestable, warn } from '../finding.ts';
import { scenario } from '../scenarios/shared.ts';
import type { Subject } from '../subject.ts';
import { itemsAt } from '../wire/answer.ts';
import { cardRule, documentOf, getOrSkip } from './card-rule.ts';

function headersOf(subject: Subject) {
  const signatures = itemsAt(documentOf(subject), 'signatures');
  if (signatures.length === 0) untestable('The card is not signed');
  return signatures.map(headerOf);
}

async function keysNamedOnCard(subject: Subject): Promise<object> {
  const jku = headersOf(subject).flatMap((header) => parseHttpUrl(header?.jku ?? '') ?? [])[0];
  if (!jku) return untestable('The signature names no key set. Give the keys with --trusted-keys');
  const fetched = await getOrSkip(subject.callers.anonymous, jku.href, {}, subject.settings);
  const keys = itemsAt(fetched.frames[0], 'keys');
  return keys.length > 0 ? { keys } : untestable('There is no key set where the signature says', fetched);
}

const verification = scenario(async (subject: Subject): Promise<CardSignature | string> => {
  const { card, callers, settings } = subject;
  const trustedKeys = settings.connect.trustedKeys ?? (await keysNamedOnCard(subject));
  try {
    const options = { trustedKeys, signal: settings.signal };
    const { signature } = await checkCard(
      { card, document: documentOf(subject) },
      options,
      callers.sendAnonymous,
    );
    return signature as CardSignature;
  } catch (error) {
    const isCardsFault = error instanceof A2AError && /^(The agent card|No trusted key)/.test(error.message);
    return isCardsFault ? error.message : untestable(messageOf(error));
  }
});

export const CARD_SIGNATURE: Check[] = [
  {
    id: 'card-signature-header',
    title: 'Each signature names its algorithm and key',
    section: '8.4.2',
    fix: 'Put alg and kid in the protected header.',
    run: cardRule('Each does', (_document, subject) =>
      headersOf(subject).flatMap((header) => {
        if (!header) return 'a protected header is not base64url JSON';
        if (!header.alg || header.alg === 'none') return 'a signature has no alg';
        return header.kid ? [] : 'a signature has no kid';
      }),
    ),
  },
  {
    id: 'card-signature-valid',
    title: "The card's signature verifies",
    section: '8.4.3',
    fix: 'Sign the RFC 8785 form of the card as it is served. A proxy that changes the card must sign it again.',
    async run(subject) {
      const [found, { served, settings }] = [await verification(subject), subject];
      if (typeof found === 'string') return fail(found, served);
      if (found.form !== 'specification')
        return warn(`It verifies only over the ${found.form} form of the card, not that of §8.4.1`, served);
      const key = settings.connect.trustedKeys
        ? 'a trusted key'
        : "the card's own key set, which proves no identity";
      return pass(`It verifies with ${key}`, served);
    },
  },
  {
    id: 'card-signature-covers',
    title: 'The signature covers the whole card',
    section: '8.4.1',
    fix: 'Sign every field that is served. Whoever relays the card can change the others unnoticed.',
    advisory: true,
    async run(subject) {
      const found = await verification(subject);
      if (typeof found === 'string') return skip('The signature does not verify');
      return found.unsigned.length > 0
        ? fail(`It leaves out ${listed(found.unsigned)}`, subject.served)
        : pass('It covers every field', subject.served);
    },
  },
];

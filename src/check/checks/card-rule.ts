import type { DescMessage } from '@bufbuild/protobuf';
import { registry } from '../../bindings/grpc/schema.ts';
import { A2AError } from '../../protocol/errors.ts';
import type { Metadata } from '../../protocol/types.ts';
import { type Finding, fail, listed, pass, untestable } from '../finding.ts';
import { scenario } from '../scenarios/shared.ts';
import { get } from '../served-card.ts';
import type { Subject } from '../subject.ts';
import { flawsIn, type Rule } from '../wire/shape.ts';

const CARD_SCHEMA = registry.getMessage('lf.a2a.v1.AgentCard') as DescMessage;

export function documentOf({ served }: Subject): Metadata {
  return served.document ?? untestable('The card is not a JSON object');
}

export function isLegacyCard(document: Metadata): boolean {
  return 'url' in document && !('supportedInterfaces' in document || 'supported_interfaces' in document);
}

export function cardFlaws(document: Metadata, ...rules: Rule[]): string[] {
  return [...flawsIn(CARD_SCHEMA, document)].flatMap(({ rule, text }) => (rules.includes(rule) ? text : []));
}

/** A check that lists what is wrong with the card. */
export function cardRule(fine: string, problemsIn: (document: Metadata, subject: Subject) => string[]) {
  return (subject: Subject): Finding => {
    const problems = problemsIn(documentOf(subject), subject);
    return problems.length > 0 ? fail(listed(problems), subject.served) : pass(fine, subject.served);
  };
}

export function getOrSkip(...request: Parameters<typeof get>) {
  return get(...request).catch((error) =>
    error instanceof A2AError ? untestable(error.message) : Promise.reject(error),
  );
}

/** What a 0.3 client gets, since it names no version. */
export const unversionedCard = scenario(({ callers, served, settings }: Subject) =>
  getOrSkip(callers.first, served.http.url, { accept: 'application/json' }, settings),
);

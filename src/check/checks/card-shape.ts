import { quote } from '../../protocol/errors.ts';
import { isRecord, scalarText } from '../../support/json.ts';
import type { Check } from '../check.ts';
import { fail, pass, untestable } from '../finding.ts';
import { at, itemsAt } from '../wire/answer.ts';
import { legacyCardProblems } from '../wire/legacy-shape.ts';
import { cardFlaws, cardRule, isLegacyCard } from './card-rule.ts';

const isAboutSecurity = (flaw: string) => /^(skills\[\]\.)?security/.test(flaw);
const MEDIA_TYPE = /^[\w*.+-]+\/[\w*.+-]+\s*(;.*)?$/;

function requireCurrentCard(document: Record<string, unknown>): void {
  if (isLegacyCard(document)) untestable('It is a 0.3 card');
}

export const CARD_SHAPE: Check[] = [
  {
    id: 'card-readable',
    title: 'The card is JSON that a tolerant client can read',
    section: '8.1',
    fix: 'Serve an AgentCard as a JSON object.',
    run: ({ served }) =>
      served.unreadable ? fail(served.unreadable, served) : pass('It can be read', served),
  },
  {
    id: 'card-required-fields',
    title: 'The card has every required field',
    section: '4.4.1',
    fix: 'Write each required field, even where its value is empty.',
    run: cardRule('All are there', (document) =>
      isLegacyCard(document) ? legacyCardProblems(document) : cardFlaws(document, 'required'),
    ),
  },
  {
    id: 'card-field-forms',
    title: "The card's fields have their names and types",
    section: '5.5',
    fix: 'Write the card as ProtoJSON, with camelCase names.',
    run: cardRule('All are as the schema has them', (document) => {
      requireCurrentCard(document);
      return cardFlaws(document, 'naming', 'type').filter((flaw) => !isAboutSecurity(flaw));
    }),
  },
  {
    id: 'card-lists-filled',
    title: "The card's required lists are not empty",
    section: '5.7',
    fix: 'Give the card a skill and an input and output mode, and each skill a tag.',
    // §5.7 forbids an empty one, and the example in §8.4.1 has one.
    advisory: true,
    run: cardRule('Each has an entry', (_document, { card }) => [
      ...(['skills', 'defaultInputModes', 'defaultOutputModes'] as const).flatMap((name) =>
        card[name].length > 0 ? [] : `${name} is empty`,
      ),
      ...card.skills.flatMap(({ id, tags }) => (tags.length > 0 ? [] : `the skill ${quote(id)} has no tags`)),
    ]),
  },
  {
    id: 'card-skill-ids',
    title: 'Each skill has an id of its own',
    section: '4.4.5',
    fix: 'Give each skill a different id.',
    run: cardRule('No id is used twice', (_document, { card }) => {
      if (card.skills.length === 0) untestable('The card has no skills');
      const ids = card.skills.map(({ id }) => id).sort();
      return ids.flatMap((id, index) => (ids[index + 1] === id ? `${quote(id)} is used twice` : []));
    }),
  },
  {
    id: 'card-media-types',
    title: 'Input and output modes are media types',
    section: '4.4.1',
    fix: 'Write modes in full, such as text/plain.',
    advisory: true,
    run: cardRule('All are media types', (_document, { card }) =>
      [
        ...card.defaultInputModes,
        ...card.defaultOutputModes,
        ...card.skills.flatMap(({ inputModes = [], outputModes = [] }) => [...inputModes, ...outputModes]),
      ].flatMap((mode) => (MEDIA_TYPE.test(mode) ? [] : `${quote(mode)} is not a media type`)),
    ),
  },
  {
    id: 'card-interface-names',
    title: 'Interfaces name their binding and version in the standard way',
    section: '4.4.6',
    fix: 'Name a binding JSONRPC, HTTP+JSON, GRPC or by a URI, and a version as major.minor.',
    advisory: true,
    run: cardRule('All do', (document) => {
      requireCurrentCard(document);
      return itemsAt(document, 'supportedInterfaces').flatMap((listed) => {
        const [binding, version] = [
          scalarText(at(listed, 'protocolBinding')),
          scalarText(at(listed, 'protocolVersion')),
        ];
        const isKnown = /^(JSONRPC|HTTP\+JSON|GRPC)$/.test(binding) || URL.canParse(binding);
        return [
          isKnown ? [] : `the binding ${quote(binding)}`,
          /^\d+\.\d+$/.test(version) ? [] : `the version ${quote(version)}`,
        ].flat();
      });
    }),
  },
  {
    id: 'card-schemes-defined',
    title: 'Security requirements name schemes that the card defines',
    section: '7.3',
    fix: 'Define each required scheme in securitySchemes.',
    run: cardRule('Each is defined', (document, { card }) => {
      const requirements = [card, ...card.skills].flatMap((one) => one.securityRequirements ?? []);
      if (requirements.length === 0) untestable('The card has no security requirements');
      const schemes = isRecord(document.securitySchemes)
        ? document.securitySchemes
        : (card.securitySchemes ?? {});
      return requirements
        .flatMap((requirement) => Object.keys(requirement.schemes))
        .flatMap((name) => (Object.hasOwn(schemes, name) ? [] : `${quote(name)} is not defined`));
    }),
  },
  {
    id: 'card-security-form',
    title: 'Security declarations have the form of the schema',
    section: '4.5.1',
    fix: 'Write "securityRequirements": [{"schemes": {"name": {"list": []}}}], and wrap each scheme. Some SDKs drop other forms in silence.',
    // The specification's own sample card has the form of 0.3.
    advisory: true,
    run: cardRule('They do', (document) => {
      requireCurrentCard(document);
      if (!document.securitySchemes) untestable('The card has no security schemes');
      const isLegacyForm = document.security && !document.securityRequirements;
      return [
        ...(isLegacyForm ? ['security should be securityRequirements'] : []),
        ...cardFlaws(document, 'naming', 'type', 'oneof').filter(isAboutSecurity),
        ...cardFlaws(document, 'unknown').flatMap((path) =>
          path.includes('securityRequirements[].') ? `${path} is not in the schema` : [],
        ),
      ];
    }),
  },
];

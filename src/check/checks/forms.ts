import {
  both,
  type Check,
  CURRENT,
  CURRENT_HTTP,
  LEGACY,
  LEGACY_JSON_RPC,
  REST,
  type Scope,
} from '../check.ts';
import type { Answer } from '../wire/answer.ts';
import { legacyResultProblems } from '../wire/legacy-shape.ts';
import { type Rule, resultFlaws } from '../wire/shape.ts';
import { everyAnswer } from './every-answer.ts';

/** Cards have their own checks, and the answer to a delete is up to the agent. */
function objectsIn({ operation, payloads, isMalformed }: Answer): unknown[] | undefined {
  return isMalformed || payloads.length === 0 || /^(GetExtended|Delete)/.test(operation)
    ? undefined
    : payloads;
}

/** The check is skipped unless some answer contains the text `needed`. */
function schemaRules(rules: Rule[], scope: Scope, needed = '{"') {
  return everyAnswer((answer, { version }) => {
    const objects = objectsIn(answer);
    const flaws = objects?.flatMap((one) => resultFlaws(version, answer.operation, one)) ?? [];
    const problems = flaws.flatMap(({ rule, text }) => (rules.includes(rule) ? text : []));
    return problems.length > 0 || JSON.stringify(objects ?? '').includes(needed) ? problems : undefined;
  }, scope);
}

export const FORMS: Check[] = [
  {
    id: 'json-required-fields',
    title: 'Results have their required fields',
    section: '5.7',
    fix: 'Set every field that the schema marks as required.',
    ...schemaRules(['required'], CURRENT),
  },
  {
    id: 'json-camel-case',
    title: 'Field names are camelCase',
    section: '5.5',
    fix: "Write ProtoJSON with JSON names, not with the .proto file's.",
    ...schemaRules(['naming'], CURRENT_HTTP),
  },
  {
    id: 'json-enum-names',
    title: 'States and roles are written by name',
    section: '5.5',
    fix: 'Write names such as TASK_STATE_COMPLETED and ROLE_AGENT.',
    ...schemaRules(['enum'], CURRENT_HTTP),
  },
  {
    id: 'json-timestamps',
    title: 'Timestamps are ISO 8601 in UTC',
    section: '5.6.1',
    fix: 'Write times such as 2026-02-03T16:00:00.000Z, with no other offset.',
    ...schemaRules(['timestamp'], CURRENT_HTTP, '"timestamp"'),
  },
  {
    id: 'json-types',
    title: 'Fields have their types',
    section: '5.6',
    fix: 'Write each field as ProtoJSON has it.',
    ...schemaRules(['type'], CURRENT_HTTP),
  },
  {
    id: 'json-one-content',
    title: 'A part or an event holds exactly one thing',
    section: '4.1.6',
    fix: 'Set one of text, raw, url and data in a part, and wrap each result in the member that names it.',
    ...schemaRules(['oneof'], CURRENT),
  },
  {
    id: 'json-no-extra-fields',
    title: 'Results have no fields beyond the schema',
    section: '5.7',
    fix: 'Move these fields into metadata. Strict clients refuse the whole answer.',
    advisory: true,
    ...schemaRules(['unknown'], CURRENT_HTTP),
  },
  {
    id: 'old-jsonrpc-form',
    title: 'JSON-RPC results of 0.3 have the form of 0.3',
    section: '3.6.2',
    fix: 'Write kind on each object, and states and roles in lower case.',
    ...everyAnswer(
      (answer) => objectsIn(answer)?.flatMap((one) => legacyResultProblems(answer.operation, one)),
      LEGACY_JSON_RPC,
    ),
  },
  {
    id: 'old-rest-form',
    title: 'HTTP+JSON results of 0.3 are the ProtoJSON of 0.3',
    section: '3.6.2',
    fix: "Write the 0.3 .proto file's ProtoJSON, which is what 0.3 clients read.",
    // 0.3 asks only for an equivalent structure.
    advisory: true,
    ...schemaRules(['required', 'naming', 'enum', 'type', 'oneof'], both(REST, LEGACY)),
  },
];

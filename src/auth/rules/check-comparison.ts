import type { parse } from '@bufbuild/cel';
import { quote } from '../../protocol/errors.ts';
import { OPERATIONS } from '../../protocol/read-request.ts';
import { VERSIONS } from '../../protocol/version-names.ts';

export type Expr = ReturnType<typeof parse>['expr'];

/** What a rule refers to. */
export interface Mentions {
  variables: Set<string>;
  /** The names that `agent` is compared with. */
  agents: string[];
  /** The ids that `skill` is compared with. */
  skills: string[];
}

const TEXTS = [
  'agent',
  'method',
  'skill',
  'tenant',
  'version',
  'caller.id',
  'caller.scheme',
  'caller.issuer',
];

const KNOWN_VALUES: Record<string, readonly string[]> = {
  method: OPERATIONS,
  version: VERSIONS,
  'caller.scheme': ['token', 'apiKey', 'basic', 'jwt', 'mtls', 'custom', 'none'],
};

const MATCHERS = ['startsWith', 'endsWith', 'contains'];

/** `caller` or `caller.id`, for a variable or its field. */
export function nameOf(expr: Expr | undefined): string | undefined {
  const { case: kind, value } = expr?.exprKind ?? { case: undefined };
  if (kind === 'selectExpr') return `${nameOf(value.operand)}.${value.field}`;
  return kind === 'identExpr' ? value.name : undefined;
}

function constantsIn({ exprKind }: Expr): unknown[] {
  if (exprKind.case === 'listExpr') return exprKind.value.elements.flatMap(constantsIn);
  return exprKind.case === 'constExpr' ? [exprKind.value.constantKind.value] : [];
}

/** Throws for a comparison with a constant that can never be true. */
export function checkComparison(
  call: { function: string; target?: Expr; args: Expr[] },
  mentions: Mentions,
): void {
  const isMatcher = MATCHERS.includes(call.function);
  if (!isMatcher && !['_==_', '_!=_', '@in'].includes(call.function)) return;
  const [left, right] = call.target ? [call.target, call.args[0]] : call.args;
  const name = nameOf(left) ?? (call.function === '@in' ? undefined : nameOf(right)) ?? '';
  const constants = call.args.flatMap(constantsIn);
  if (constants.length === 0) return;
  if (name === 'caller') throw new Error('caller is not text. Compare caller.id');
  if (name === 'caller.scopes' && !call.args.some(({ exprKind }) => exprKind.case === 'listExpr'))
    throw new Error('caller.scopes is a list. Write "scope" in caller.scopes');
  if (!TEXTS.includes(name)) return;
  const texts = constants.filter((constant) => typeof constant === 'string');
  if (texts.length < constants.length)
    throw new Error(`${name} is text, so what it is compared with goes in quotes`);
  if (!isMatcher && name === 'agent') mentions.agents.push(...texts);
  if (name === 'skill') mentions.skills.push(...texts);
  const known = KNOWN_VALUES[name];
  const unknown = texts.find((text) =>
    known?.every((value) => (isMatcher ? !value.includes(text) : value !== text)),
  );
  if (unknown !== undefined)
    throw new Error(`there is no ${name} ${quote(unknown)}. It is one of ${known?.join(', ')}`);
}

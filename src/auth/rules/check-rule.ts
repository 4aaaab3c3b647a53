import type { CelEnv } from '@bufbuild/cel';
import { quote } from '../../protocol/errors.ts';
import { checkComparison, type Expr, type Mentions, nameOf } from './check-comparison.ts';

const VARIABLES = ['caller', 'agent', 'method', 'skill', 'tenant', 'version', 'metadata'];
const CALLER_FIELDS = ['id', 'scheme', 'issuer', 'scopes', 'claims'];
const TYPE_NAMES = ['bool', 'bytes', 'double', 'int', 'list', 'map', 'null_type', 'string', 'type', 'uint'];

/** Throws for a name that would make the rule always fail or never match. In a `deny`, that could go unnoticed. */
export function checkRule(root: Expr, env: CelEnv): Mentions {
  const mentions: Mentions = { variables: new Set(), agents: [], skills: [] };

  function visit(expr: Expr | undefined, bound: string[]): void {
    const each = (inner: (Expr | undefined)[], names = bound) => {
      for (const one of inner) visit(one, names);
    };
    if (!expr) return;
    const { case: kind, value } = expr.exprKind;
    if (kind === 'identExpr' && !bound.includes(value.name) && !TYPE_NAMES.includes(value.name)) {
      if (!VARIABLES.includes(value.name))
        throw new Error(
          `unknown variable ${quote(value.name)}. The variables are ${VARIABLES.join(', ')}, and text goes in quotes`,
        );
      mentions.variables.add(value.name);
    } else if (kind === 'selectExpr') {
      const operand = nameOf(value.operand) ?? '';
      if (!bound.includes(operand) && VARIABLES.includes(operand) && operand !== 'metadata') {
        if (operand !== 'caller')
          throw new Error(`${operand} is text, and has no field ${quote(value.field)}`);
        if (!CALLER_FIELDS.includes(value.field))
          throw new Error(`caller has no field ${quote(value.field)}. It has ${CALLER_FIELDS.join(', ')}`);
      }
      visit(value.operand, bound);
    } else if (kind === 'callExpr') {
      if (/^[a-z]/i.test(value.function) && !env.funcs.find(value.function))
        throw new Error(`unknown function ${quote(value.function)}`);
      checkComparison(value, mentions);
      each([value.target, ...value.args]);
    } else if (kind === 'listExpr') each(value.elements);
    else if (kind === 'structExpr')
      each(
        value.entries.flatMap((entry) => [
          entry.keyKind.case === 'mapKey' ? entry.keyKind.value : undefined,
          entry.value,
        ]),
      );
    else if (kind === 'comprehensionExpr') {
      each([value.iterRange, value.accuInit]);
      each(
        [value.loopCondition, value.loopStep, value.result],
        [...bound, value.iterVar, value.iterVar2, value.accuVar],
      );
    }
  }

  visit(root, []);
  return mentions;
}

import { type CelInput, celEnv, isCelError, parse, plan } from '@bufbuild/cel';
import { strings } from '@bufbuild/cel/ext';
import { messageOf } from '../../protocol/errors.ts';
import { isRecord } from '../../support/json.ts';
import { checkRule } from './check-rule.ts';
import { type Rule, type RuleFacts, type RuleSource, Rules } from './rules.ts';

const env = celEnv({ funcs: strings });

/** Objects become maps, because CEL would mistake an object with certain keys for a protobuf message. */
function toCel(value: unknown): CelInput {
  if (Array.isArray(value)) return value.map(toCel);
  if (!isRecord(value)) return (value ?? null) as CelInput;
  return new Map(Object.entries(value).map(([key, inner]) => [key, toCel(inner)]));
}

function parseRule(text: string) {
  try {
    return parse(text);
  } catch (cause) {
    throw /[“”‘’]/.test(text)
      ? new Error('it has curly quotes, and CEL takes only straight ones', { cause })
      : cause;
  }
}

function compile(source: RuleSource): Rule {
  const [effect, text] =
    'allow' in source ? (['allow', source.allow] as const) : (['deny', source.deny] as const);
  const { expr } = parseRule(text);
  const mentions = checkRule(expr, env);
  const evaluate = plan(env, expr);
  const variables = [...mentions.variables] as (keyof RuleFacts)[];
  return {
    effect,
    text,
    mentions,
    test(facts) {
      const given = (name: keyof RuleFacts) =>
        name === 'caller' ? { ...facts.caller, issuer: facts.caller.issuer ?? '' } : facts[name];
      const result = evaluate(Object.fromEntries(variables.map((name) => [name, toCel(given(name))])));
      if (typeof result === 'boolean') return result;
      return isCelError(result) ? result : new Error('the result is neither true nor false');
    },
  };
}

export function compileRules(sources: RuleSource[]): Rules {
  return new Rules(
    sources.map((source, index) => {
      try {
        return compile(source);
      } catch (cause) {
        throw new TypeError(
          `Invalid rules[${index}]: ${messageOf(cause).replace(/^<input>:\d+:(\d+)/, 'at column $1')}`,
          { cause },
        );
      }
    }),
  );
}

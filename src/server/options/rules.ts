import * as z from 'zod';
import type { RuleSource } from '../../auth/rules/rules.ts';

const MAX_RULE_LENGTH = 4096;

/** YAML and JSON both let `true` stand without quotes. */
const expression = z
  .union(
    [
      z.string().trim().min(1, { error: 'must not be empty' }).max(MAX_RULE_LENGTH),
      z.boolean().transform(String),
    ],
    {
      error: 'expected a CEL expression',
    },
  )
  .optional();

export const rulesSchema = z
  .array(
    z
      .strictObject({ allow: expression, deny: expression })
      .refine(({ allow, deny }) => (allow === undefined) !== (deny === undefined), {
        error: 'needs either allow or deny',
      })
      .transform(
        ({ allow, deny }): RuleSource => (allow === undefined ? { deny: deny as string } : { allow }),
      ),
    {
      error:
        'expected a list of allow and deny rules. To let every authenticated caller in, leave the key out',
    },
  )
  .max(1000)
  .optional()
  .describe('If present, a call is denied unless a rule allows it and none denies it.');

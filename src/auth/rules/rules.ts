import type { Caller, Operation } from '../../protocol/service.ts';
import type { Metadata } from '../../protocol/types.ts';
import type { Mentions } from './check-comparison.ts';

/** A CEL expression that gives true or false. */
export type RuleSource = { allow: string } | { deny: string };

/** The variables of a rule. A variable that does not apply to the call is empty. */
export interface RuleFacts {
  caller: Caller;
  agent: string;
  method: Operation;
  skill: string;
  tenant: string;
  version: string;
  metadata: Metadata;
}

export interface Rule {
  effect: 'allow' | 'deny';
  text: string;
  mentions: Mentions;
  test(facts: RuleFacts): boolean | Error;
}

export interface Verdict {
  allowed: boolean;
  /** The index of the rule that decided. It is absent if no rule matched. */
  rule?: number;
  /** Set if that rule could not be evaluated. */
  failed?: true;
}

/** The skills that a call may reach. A message must be allowed for `every` one, and any other call for `some`. */
export interface ReachableSkills {
  needs: 'every' | 'some';
  ids: string[];
}

/** A call is denied if a `deny` matches, if a rule throws, or if no rule matches. */
export class Rules {
  readonly list: readonly Rule[];
  readonly mentionSkill: boolean;

  constructor(list: Rule[]) {
    this.list = list;
    this.mentionSkill = list.some(({ mentions }) => mentions.variables.has('skill'));
  }

  judge(facts: Omit<RuleFacts, 'skill'>, { needs, ids }: ReachableSkills): Verdict {
    const skills = this.mentionSkill && ids.length > 0 ? ids : [''];
    const verdicts = skills.map((skill) => this.#judgeOne({ skill, ...facts }));
    return verdicts.find(({ allowed }) => allowed === (needs === 'some')) ?? (verdicts[0] as Verdict);
  }

  #judgeOne(facts: RuleFacts): Verdict {
    let allowedBy: number | undefined;
    for (const [rule, { effect, test }] of this.list.entries()) {
      const result = test(facts);
      if (result === false) continue;
      if (result !== true) return { allowed: false, rule, failed: true };
      if (effect === 'deny') return { allowed: false, rule };
      allowedBy ??= rule;
    }
    return { allowed: allowedBy !== undefined, rule: allowedBy };
  }
}

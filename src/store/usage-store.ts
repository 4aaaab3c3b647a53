import { parseOwner } from '../protocol/service.ts';
import { escaped, unescaped } from './escape.ts';

interface Tokens {
  inputTokens: number;
  outputTokens: number;
  model?: string;
}

/** The tokens of one call to a model. */
export interface NewUsage extends Tokens {
  agent: string;
  owner: string;
  /** Of records with one key, only the first counts. */
  key: string;
}

export interface UsageQuery {
  /** Matches this caller id under any scheme, issuer and tenant. */
  callerId?: string;
  /** Matches this owner at every tenant. */
  owner?: string;
  agent?: string;
  /** In epoch milliseconds. `since` is inclusive. */
  since?: number;
  until?: number;
}

/** The tokens that one caller has used at one agent with one model. */
export interface Usage {
  /** The caller's id. */
  caller: string;
  /** How the caller was authenticated. */
  scheme: string;
  /** The issuer of the caller's token, if it had one. */
  issuer?: string;
  /** The tenant that the tasks ran in, if any. */
  tenant?: string;
  /** The agent's id. */
  agent: string;
  /** The model's name, if the tasks reported one. */
  model?: string;
  /** How many model calls were reported. */
  calls: number;
  /** How many tokens were sent to the model. */
  inputTokens: number;
  /** How many tokens the model wrote. */
  outputTokens: number;
}

/** Usage outlasts its tasks. Only `erase` deletes it. */
export interface UsageStore {
  /** Resolves to whether the record is new. */
  add(usage: NewUsage): Promise<boolean>;
  totals(query: UsageQuery): Promise<Usage[]>;
}

/** The values of a row, in the order of the table's columns. */
export function usageValues({ key, agent, owner, model = '', inputTokens, outputTokens }: NewUsage) {
  const names = [key, parseOwner(owner).caller, owner, agent, model].map(escaped);
  return [...names, Date.now(), inputTokens, outputTokens];
}

/** The query for totals, which is the same in both databases but for its table and its placeholders. */
export function usageTotalsSql(table: string, query: UsageQuery, placeholder: (number: number) => string) {
  const { owner, callerId = owner && parseOwner(owner).caller, agent, since, until } = query;
  const filters: [string, string | number | undefined][] = [
    ['caller = ', callerId],
    ['agent = ', agent],
    ['at >= ', since],
    ['at < ', until],
  ];
  const given = filters.filter(([, value]) => value !== undefined);
  const where = given.map(([test], index) => test + placeholder(index + 1)).join(' AND ') || 'true';
  return {
    sql: `SELECT owner, agent, model, count(*) AS calls, CAST(sum(input_tokens) AS bigint) AS input_tokens,
      CAST(sum(output_tokens) AS bigint) AS output_tokens FROM ${table} WHERE ${where} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`,
    values: given.map(([, value]) => (typeof value === 'string' ? escaped(value) : (value as number))),
  };
}

export interface UsageRow {
  owner: string;
  agent: string;
  model: string;
  calls: number;
  input_tokens: number;
  output_tokens: number;
}

export function usageOf(rows: UsageRow[], { owner: wanted }: UsageQuery): Usage[] {
  return rows.flatMap((row) => {
    const owner = unescaped(row.owner);
    if (wanted !== undefined && owner !== wanted && !owner.startsWith(`${wanted}:`)) return [];
    const { caller, scheme, issuer, tenant } = parseOwner(owner);
    const { calls, input_tokens: inputTokens, output_tokens: outputTokens } = row;
    const names = { agent: unescaped(row.agent), model: unescaped(row.model) || undefined };
    return { caller, scheme, issuer, tenant, ...names, calls, inputTokens, outputTokens };
  });
}

import { type UsageRow, type UsageStore, usageOf, usageTotalsSql, usageValues } from '../usage-store.ts';
import type { Query } from './query.ts';

export function usageStore(query: Query): UsageStore {
  return {
    async add(usage) {
      const sql =
        'INSERT INTO tasuki_usage VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING RETURNING key';
      return (await query(sql, usageValues(usage))).length > 0;
    },
    async totals(filter) {
      const { sql, values } = usageTotalsSql('tasuki_usage', filter, (number) => `$${number}`);
      return usageOf(await query<UsageRow>(sql, values), filter);
    },
  };
}

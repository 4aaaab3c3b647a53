import { type UsageRow, type UsageStore, usageOf, usageTotalsSql } from '../usage-store.ts';
import type { Database, SqlValue } from './driver.ts';

export function prepareUsageWrites(db: Database) {
  const insert = db.prepare('INSERT OR IGNORE INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?)');
  return { addUsage: (values: SqlValue[]) => insert.run(...values).changes > 0 };
}

export function usageTotals(db: Database): UsageStore['totals'] {
  return async (query) => {
    const { sql, values } = usageTotalsSql('usage', query, () => '?');
    return usageOf(db.prepare<UsageRow>(sql).all(...values), query);
  };
}

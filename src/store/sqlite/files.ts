import type { Database, SqlValue, Statement } from './driver.ts';

/** Runs the statements of `FileSql`. Each is prepared when it is first used. */
export function prepareFileSql(db: Database) {
  const prepared = new Map<string, Statement<unknown>>();
  return <Row>(sql: string, values: SqlValue[]): Row[] => {
    const statement =
      prepared.get(sql) ??
      db.prepare(
        sql
          .replaceAll('tasuki_', '')
          .replaceAll('$', '?')
          .replaceAll('NOW', `?${values.length + 1}`),
      );
    prepared.set(sql, statement);
    return statement.all(...values, ...(sql.includes('NOW') ? [Date.now()] : [])) as Row[];
  };
}

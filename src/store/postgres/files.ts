import type { FileSql } from '../file-store.ts';
import type { Query } from './query.ts';

/** The clock is read in a subquery, so that an index can be used. */
export function fileSql(query: Query): FileSql {
  const run: Query = (sql, values) => query(sql.replaceAll('NOW', '(SELECT tasuki_now())'), values);
  return { read: run, write: run };
}

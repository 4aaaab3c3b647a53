import pg from 'pg';

/**
 * Runs a statement with `schema` as its search path. The setting and the statement go out together, before one Sync,
 * which makes them one transaction and one round trip. So nothing depends on the session, which a pooler may change.
 */
export function queryInSchema<Row>(
  client: pg.ClientBase,
  schema: string,
  text: string,
  values: unknown[] | undefined,
): Promise<Row[]> {
  return new Promise((resolve, reject) => {
    const config = { text, values, queryMode: 'extended' };
    // There is a result for each of the two statements.
    const query = new pg.Query(config, (error, results) =>
      error ? reject(error) : resolve([results].flat().at(-1)?.rows ?? []),
    );
    const submit = query.submit.bind(query);
    query.submit = (connection) => {
      const setting = `SELECT WHERE set_config('search_path', '"${schema}"', true) IS NULL`;
      connection.stream.cork();
      connection.parse({ name: '', text: setting, types: [] }, true);
      connection.bind({}, true);
      connection.execute({}, true);
      submit(connection);
      connection.stream.uncork();
    };
    client.query(query);
  });
}

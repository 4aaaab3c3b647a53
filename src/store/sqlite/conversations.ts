import { ITEM_MARK, listKeyRange } from '../conversation-lists.ts';
import type { EncodedAppend } from '../encode-write.ts';
import { escaped } from '../escape.ts';
import { type ConversationRow, conversationValueOf } from '../rows.ts';
import type { TaskStore } from '../task-store.ts';
import type { Database } from './driver.ts';

export function prepareReadConversationValue(db: Database): TaskStore['conversationValue'] {
  const select = db.prepare<ConversationRow>(
    `SELECT max(iif(key = ?, value, NULL)) AS value, max(iif(key = ?, version, NULL)) AS version,
       sum(iif(key = ?, 0, octet_length(key) + octet_length(value))) AS other_bytes
     FROM conversation_values WHERE agent = ? AND owner = ? AND context_id = ? AND instr(key, ?) <> 1`,
  );
  return async ({ agent, owner, contextId }, key) =>
    conversationValueOf(select.get(...[key, key, key, agent, owner, contextId].map(escaped), ITEM_MARK));
}

export function prepareReadConversationList(db: Database): TaskStore['conversationList'] {
  const select = db.prepare<{ value: string }>(
    'SELECT value FROM conversation_values WHERE agent = ? AND owner = ? AND context_id = ? AND key BETWEEN ? AND ? ORDER BY key',
  );
  return async ({ agent, owner, contextId }, list) =>
    select.all(...[agent, owner, contextId].map(escaped), ...listKeyRange(list)).map(({ value }) => value);
}

/** To be run inside a transaction. Gives false, and writes nothing, if the value has changed since it was read. */
export function prepareWriteConversationValue(db: Database) {
  const OF_KEY =
    '(agent, owner, context_id) = (SELECT agent, owner, context_id FROM tasks WHERE pk = ?) AND key = ?';
  const select = db.prepare<{ version: string }>(`SELECT version FROM conversation_values WHERE ${OF_KEY}`);
  const remove = db.prepare(`DELETE FROM conversation_values WHERE ${OF_KEY}`);
  const put = db.prepare(
    'INSERT OR REPLACE INTO conversation_values SELECT agent, owner, context_id, ?, ?, ? FROM tasks WHERE pk = ?',
  );
  return (
    pk: number,
    { key, json, version, newVersion }: NonNullable<EncodedAppend['conversation']>,
  ): boolean => {
    if (select.get(pk, key)?.version !== version) return false;
    if (json === undefined) remove.run(pk, key);
    else put.run(key, newVersion, json, pk);
    return true;
  };
}

export const signals = `
-- What has come to a task from outside: answers, other messages, grants and events.
CREATE TABLE signals (
  task INTEGER NOT NULL,
  number INTEGER NOT NULL,
  name TEXT NOT NULL,
  key TEXT,
  value TEXT,
  message_seq INTEGER,
  at INTEGER NOT NULL,
  PRIMARY KEY (task, number)
) STRICT;
CREATE UNIQUE INDEX signals_by_key ON signals (task, key) WHERE key IS NOT NULL;
-- A process of format 2 that is still running can delete a task, and the next task may get its pk.
CREATE TRIGGER delete_signals AFTER DELETE ON tasks BEGIN DELETE FROM signals WHERE task = old.pk; END;

ALTER TABLE tasks RENAME COLUMN messages TO signals;
ALTER TABLE tasks ADD question TEXT;
ALTER TABLE tasks ADD cleanup TEXT;
UPDATE tasks SET signals = 0, cleanup = (
  SELECT value -> '$.input' FROM memos WHERE task = pk AND name LIKE '/delegate:%' AND value -> '$.since' IS NOT NULL)
WHERE state NOT IN ('TASK_STATE_COMPLETED', 'TASK_STATE_FAILED', 'TASK_STATE_CANCELED', 'TASK_STATE_REJECTED');

-- The new name also stops a process of format 2 from claiming a turn whose journal it would misread.
ALTER TABLE leases RENAME COLUMN until TO expires_at;
ALTER TABLE leases ADD on_hold INTEGER NOT NULL DEFAULT 0;
ALTER TABLE leases ADD started_at INTEGER;
CREATE INDEX leases_on_hold ON leases (task) WHERE on_hold = 1;
`;

export const signals = `
-- A replica of format 2 may still be running, and it locks these tables in either order.
DO $$ BEGIN LOOP
  BEGIN
    LOCK TABLE tasuki_tasks, tasuki_leases;
    EXIT;
  EXCEPTION WHEN deadlock_detected THEN NULL;
  END;
END LOOP; END $$;

-- What has come to a task from outside: answers, other messages, grants and events.
CREATE TABLE tasuki_signals (
  task bigint NOT NULL,
  number integer NOT NULL,
  name text NOT NULL,
  key text COLLATE "C",
  value text,
  message_seq integer,
  at bigint NOT NULL,
  PRIMARY KEY (task, number)
);
CREATE UNIQUE INDEX tasuki_signals_by_key ON tasuki_signals (task, key) WHERE key IS NOT NULL;

ALTER TABLE tasuki_tasks RENAME COLUMN messages TO signals;
ALTER TABLE tasuki_tasks ADD question text, ADD cleanup text;
-- A pattern reads the memo, because the JSON operators refuse a value that holds a NUL.
UPDATE tasuki_tasks SET signals = 0, cleanup = (
  SELECT substring(value FROM '^{"since":[0-9]+,"input":(.*)}$') FROM tasuki_memos
  WHERE task = pk AND name LIKE '/delegate:%' AND value LIKE '{"since":%' LIMIT 1)
WHERE state NOT IN ('TASK_STATE_COMPLETED', 'TASK_STATE_FAILED', 'TASK_STATE_CANCELED', 'TASK_STATE_REJECTED');

-- The new name also stops a replica of format 2 from claiming a turn whose journal it would misread.
ALTER TABLE tasuki_leases RENAME COLUMN until TO expires_at;
ALTER TABLE tasuki_leases ADD on_hold integer NOT NULL DEFAULT 0, ADD started_at bigint;
CREATE INDEX tasuki_leases_on_hold ON tasuki_leases (task) WHERE on_hold = 1;

DROP FUNCTION IF EXISTS tasuki_write, tasuki_delete, tasuki_put_webhook, tasuki_register, tasuki_is_over, tasuki_count;
`;

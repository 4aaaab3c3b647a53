export const taskLog = `
CREATE TABLE tasks (
  pk INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  agent TEXT NOT NULL,
  owner TEXT NOT NULL,
  context_id TEXT NOT NULL,
  skill TEXT,
  state TEXT NOT NULL,
  status_at INTEGER NOT NULL,
  status_seq INTEGER NOT NULL,
  seq INTEGER NOT NULL,
  fence INTEGER NOT NULL,
  messages INTEGER NOT NULL DEFAULT 0,
  last_write TEXT
) STRICT;
CREATE INDEX tasks_by_state ON tasks (agent, owner, state, status_at, id);
CREATE INDEX tasks_by_context ON tasks (agent, owner, context_id);

-- key is (tasks.pk << 32) | seq, so a task's log is one range of the table and needs no index.
CREATE TABLE events (
  key INTEGER PRIMARY KEY,
  kind TEXT NOT NULL CHECK (kind IN ('history', 'status', 'artifact')),
  body TEXT NOT NULL
) STRICT;
CREATE INDEX events_in_history ON events (key) WHERE kind = 'history';

CREATE TABLE sends (key TEXT PRIMARY KEY, task INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX sends_by_task ON sends (task);

CREATE TABLE memos (
  task INTEGER NOT NULL,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  UNIQUE (task, name)
) STRICT;

-- With no attempts, the turn is queued or asleep until then.
CREATE TABLE leases (
  task INTEGER PRIMARY KEY,
  until INTEGER NOT NULL,
  attempts INTEGER NOT NULL,
  input TEXT
) STRICT;
CREATE INDEX leases_due ON leases (attempts = 0, until);

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

-- Every list reports a total, and counting rows would take longer the more tasks there are.
CREATE TABLE task_counts (
  agent TEXT NOT NULL,
  owner TEXT NOT NULL,
  state TEXT NOT NULL,
  count INTEGER NOT NULL,
  PRIMARY KEY (agent, owner, state)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER count_new_task AFTER INSERT ON tasks BEGIN
  INSERT INTO task_counts VALUES (new.agent, new.owner, new.state, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER count_changed_task AFTER UPDATE OF state ON tasks WHEN new.state != old.state BEGIN
  UPDATE task_counts SET count = count - 1 WHERE agent = old.agent AND owner = old.owner AND state = old.state;
  INSERT INTO task_counts VALUES (new.agent, new.owner, new.state, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER count_deleted_task AFTER DELETE ON tasks BEGIN
  UPDATE task_counts SET count = count - 1 WHERE agent = old.agent AND owner = old.owner AND state = old.state;
END;
`;

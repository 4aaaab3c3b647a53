export const files = `
-- The bytes are in a folder or a bucket. A file that no task refers to is deleted when it expires.
CREATE TABLE files (
  id TEXT PRIMARY KEY,
  agent TEXT NOT NULL,
  owner TEXT NOT NULL,
  filename TEXT,
  media_type TEXT,
  source TEXT,
  state TEXT NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'ready', 'deleted')),
  size INTEGER NOT NULL DEFAULT 0,
  sha256 TEXT,
  refs INTEGER NOT NULL DEFAULT 0,
  expires_at INTEGER NOT NULL
) STRICT;
CREATE INDEX files_by_owner ON files (owner);
CREATE INDEX files_by_source ON files (source) WHERE source IS NOT NULL;
CREATE INDEX files_unused ON files (expires_at) WHERE refs = 0;

CREATE TABLE file_refs (task INTEGER NOT NULL, file TEXT NOT NULL, PRIMARY KEY (task, file)) STRICT, WITHOUT ROWID;

CREATE TRIGGER count_file_ref AFTER INSERT ON file_refs BEGIN
  UPDATE files SET refs = refs + 1 WHERE id = new.file;
END;
-- A task that is discarded unfinished leaves its uploads their time, since its send may be repeated.
CREATE TRIGGER release_files AFTER DELETE ON tasks BEGIN
  UPDATE files SET refs = refs - 1, expires_at = iif(
    old.state IN ('TASK_STATE_COMPLETED', 'TASK_STATE_FAILED', 'TASK_STATE_CANCELED', 'TASK_STATE_REJECTED'), 0, expires_at)
  WHERE state = 'ready' AND id IN (SELECT file FROM file_refs WHERE task = old.pk);
  DELETE FROM file_refs WHERE task = old.pk;
END;
`;

export const files = `
-- The bytes are in a folder or a bucket. A file that no task refers to is deleted when it expires.
CREATE TABLE tasuki_files (
  id text COLLATE "C" PRIMARY KEY,
  agent text COLLATE "C" NOT NULL,
  owner text COLLATE "C" NOT NULL,
  filename text,
  media_type text,
  source text COLLATE "C",
  state text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'ready', 'deleted')),
  size bigint NOT NULL DEFAULT 0,
  sha256 text,
  refs integer NOT NULL DEFAULT 0,
  expires_at bigint NOT NULL
);
CREATE INDEX tasuki_files_by_owner ON tasuki_files (owner);
CREATE INDEX tasuki_files_by_source ON tasuki_files (source) WHERE source IS NOT NULL;
CREATE INDEX tasuki_files_unused ON tasuki_files (expires_at) WHERE refs = 0;

CREATE TABLE tasuki_file_refs (task bigint NOT NULL, file text COLLATE "C" NOT NULL, PRIMARY KEY (task, file));
`;

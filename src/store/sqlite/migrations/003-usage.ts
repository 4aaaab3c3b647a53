export const usage = `
-- A row for each call to a model.
CREATE TABLE usage (
  key TEXT PRIMARY KEY,
  caller TEXT NOT NULL,
  owner TEXT NOT NULL,
  agent TEXT NOT NULL,
  model TEXT NOT NULL,
  at INTEGER NOT NULL,
  input_tokens INTEGER NOT NULL,
  output_tokens INTEGER NOT NULL
) STRICT;
CREATE INDEX usage_by_caller ON usage (caller, at);
`;

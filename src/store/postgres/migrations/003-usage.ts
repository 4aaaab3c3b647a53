export const usage = `
-- A row for each call to a model.
CREATE TABLE tasuki_usage (
  key text COLLATE "C" PRIMARY KEY,
  caller text COLLATE "C" NOT NULL,
  owner text COLLATE "C" NOT NULL,
  agent text COLLATE "C" NOT NULL,
  model text COLLATE "C" NOT NULL,
  at bigint NOT NULL,
  input_tokens bigint NOT NULL,
  output_tokens bigint NOT NULL
);
CREATE INDEX tasuki_usage_by_caller ON tasuki_usage (caller, at);
`;

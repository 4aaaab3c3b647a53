export const webhooks = `
-- due_at is null when nothing is owed or the webhook is given up. Under a claim, it is when the claim lapses.
CREATE TABLE webhooks (
  serial INTEGER PRIMARY KEY AUTOINCREMENT,
  task INTEGER NOT NULL,
  id TEXT NOT NULL,
  version TEXT NOT NULL,
  origin TEXT NOT NULL,
  config TEXT NOT NULL,
  delivered_seq INTEGER NOT NULL,
  state TEXT NOT NULL DEFAULT 'delivered' CHECK (state IN ('delivered', 'pending', 'retrying', 'given-up')),
  due_at INTEGER,
  claim INTEGER NOT NULL DEFAULT 0,
  attempts INTEGER NOT NULL DEFAULT 0,
  failing_since INTEGER,
  last_error TEXT,
  UNIQUE (task, id)
) STRICT;
CREATE INDEX webhooks_due ON webhooks (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX webhooks_by_state ON webhooks (state);
`;

export const conversations = `
-- What an agent keeps for one caller's conversation. It is deleted with the conversation's last task.
CREATE TABLE conversation_values (
  agent TEXT NOT NULL,
  owner TEXT NOT NULL,
  context_id TEXT NOT NULL,
  key TEXT NOT NULL,
  version TEXT NOT NULL,
  value TEXT NOT NULL,
  UNIQUE (agent, owner, context_id, key)
) STRICT;

CREATE TRIGGER delete_conversation_values AFTER DELETE ON tasks BEGIN
  DELETE FROM conversation_values WHERE agent = old.agent AND owner = old.owner AND context_id = old.context_id
    AND NOT EXISTS (SELECT 1 FROM tasks WHERE agent = old.agent AND owner = old.owner AND context_id = old.context_id);
END;
`;

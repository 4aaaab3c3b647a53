export const conversations = `
-- What an agent keeps for one caller's conversation. It is deleted with the conversation's last task.
CREATE TABLE tasuki_conversation_values (
  agent text COLLATE "C" NOT NULL,
  owner text COLLATE "C" NOT NULL,
  context_id text COLLATE "C" NOT NULL,
  key text COLLATE "C" NOT NULL,
  version text COLLATE "C" PRIMARY KEY,
  value text NOT NULL
);
CREATE UNIQUE INDEX tasuki_conversation_values_by_key
  ON tasuki_conversation_values (hashtextextended(context_id, 0), agent, owner, hashtextextended(key, 0));
`;

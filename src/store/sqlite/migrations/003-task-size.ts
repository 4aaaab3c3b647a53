export const taskSize = `
-- The size of a task's events, memos and signals. What an earlier format stored is not counted, so those tasks can finish.
ALTER TABLE tasks ADD bytes INTEGER NOT NULL DEFAULT 0;
`;

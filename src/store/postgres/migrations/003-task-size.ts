export const taskSize = `
-- The size of a task's events, memos and signals. What an earlier format stored is not counted, so those tasks can finish.
ALTER TABLE tasuki_tasks ADD bytes bigint NOT NULL DEFAULT 0;
`;

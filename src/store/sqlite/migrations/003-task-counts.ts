export const taskCounts = `
-- The writer sums these changes for a whole transaction, which is cheaper.
DROP TRIGGER count_new_task;
DROP TRIGGER count_changed_task;
`;

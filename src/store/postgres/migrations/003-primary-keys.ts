export const primaryKeys = `
-- Logical replication refuses to update or delete in a table that has no primary key.
ALTER TABLE tasuki_format ADD PRIMARY KEY (version);
ALTER TABLE tasuki_memos ADD PRIMARY KEY (rank);
`;

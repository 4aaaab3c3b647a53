export const webhookBatches = `
-- The last event of the latest notification that merged several.
ALTER TABLE webhooks ADD batch_seq INTEGER NOT NULL DEFAULT 0;
`;

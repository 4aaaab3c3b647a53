export const webhookBatches = `
-- The last event of the latest notification that merged several.
ALTER TABLE tasuki_webhooks ADD batch_seq integer NOT NULL DEFAULT 0;
`;

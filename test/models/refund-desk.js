/** The agent that is killed. Its tools report to the test's ledger. */
import * as z from 'zod';

const { STACK, MODEL_URL, LEDGER_URL, VERSION } = process.env;
const { build, idempotencyKey } = await import(STACK);

const tool = (name, needsApproval) => ({
  name,
  needsApproval,
  schema: z.object({ order: z.string() }),
  async execute({ order }) {
    const body = JSON.stringify({ call: `${name} ${order}`, key: idempotencyKey() });
    return (await fetch(LEDGER_URL, { method: 'POST', body })).text();
  },
});

export default {
  name: 'Refund desk',
  description: 'Refunds orders.',
  version: VERSION,
  resumable: true,
  run: build({
    url: MODEL_URL,
    model: `model-${VERSION}`,
    instructions: `You are version ${VERSION}. It is ${new Date().toISOString()}.`,
    tools: [tool('look_up'), tool('refund', true)],
  }),
};

import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { tool } from 'ai';
import { defineAgent } from 'tasuki';
import { currentTask, idempotencyKey, runModel } from 'tasuki/ai';
import * as z from 'zod';

const { LLM_URL, LLM_MODEL, LLM_API_KEY } = process.env;
if (!LLM_URL || !LLM_MODEL)
  throw new Error('Set LLM_URL and LLM_MODEL to an OpenAI-compatible API and model');
const provider = createOpenAICompatible({
  name: 'llm',
  baseURL: LLM_URL,
  apiKey: LLM_API_KEY,
  includeUsage: true,
});

const ORDERS = new Map([
  ['A1', { item: 'A kettle', euros: 40 }],
  ['B2', { item: 'Two cups', euros: 12 }],
]);

const inputSchema = z.object({ order: z.string().describe('The number of the order, such as A1') });

function find(order: string) {
  const found = ORDERS.get(order);
  if (!found) throw new Error(`There is no order ${order}`);
  return found;
}

const tools = {
  lookUp: tool({
    description: 'Says what an order holds and what it cost.',
    inputSchema,
    execute: ({ order }) => find(order),
  }),
  refund: tool({
    description: 'Refunds an order in full.',
    inputSchema,
    needsApproval: true,
    // Give the key to your payment provider, so that a call which a crash cuts off cannot pay twice.
    execute: ({ order }) => ({ refunded: find(order).euros, reference: idempotencyKey() }),
  }),
  collect: tool({
    description: 'Has a courier collect the goods of an order. It asks the customer for the address.',
    inputSchema,
    async execute({ order }) {
      const task = currentTask();
      const { text } = await task.ask('address', `Where should we collect order ${order}?`);
      await task.file('label.txt', `Return of ${order}, from ${text}`);
      return `A courier will come to ${text}.`;
    },
  }),
};

export default defineAgent({
  name: 'Refund desk',
  description: 'Looks up orders, refunds them, and has goods collected.',
  version: '1.0.0',
  skills: [
    { id: 'refund', name: 'Refunds', description: 'Deals with a return.', examples: ['Refund order A1'] },
  ],
  resumable: true,
  run: (task) =>
    runModel(task, { model: provider(LLM_MODEL), system: 'You work at a refund desk. Be brief.', tools }),
});

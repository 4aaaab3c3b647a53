import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { tool } from 'ai';
import { defineAgent } from 'tasuki';
import { idempotencyKey, runModel } from 'tasuki/ai';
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
const model = provider(LLM_MODEL);

const refund = tool({
  description: 'Refunds an order.',
  inputSchema: z.object({ order: z.string() }),
  needsApproval: true,
  // Give the key to your payment provider, so that a call which a crash cuts off cannot pay twice.
  execute: ({ order }) => `Order ${order} is refunded, with the reference ${idempotencyKey().slice(0, 8)}.`,
});

export default defineAgent({
  name: 'Refund desk',
  description: 'Refunds orders, once you approve.',
  version: '0.1.0',
  resumable: true,
  run: (task) => runModel(task, { model, system: 'You work at a refund desk. Be brief.', tools: { refund } }),
});

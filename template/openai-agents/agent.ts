import { Agent, OpenAIProvider, setTracingDisabled, tool } from '@openai/agents';
import { defineAgent } from 'tasuki';
import { idempotencyKey, runAgent } from 'tasuki/openai-agents';
import * as z from 'zod';

const { LLM_URL, LLM_MODEL, LLM_API_KEY = 'none' } = process.env;
if (!LLM_URL || !LLM_MODEL)
  throw new Error('Set LLM_URL and LLM_MODEL to an OpenAI-compatible API and model');
const modelProvider = new OpenAIProvider({ baseURL: LLM_URL, apiKey: LLM_API_KEY, useResponses: false });
// By default the SDK sends each conversation to OpenAI as a trace.
setTracingDisabled(true);

const refund = tool({
  name: 'refund',
  description: 'Refunds an order.',
  parameters: z.object({ order: z.string() }),
  needsApproval: true,
  // Give the key to your payment provider, so that a call which a crash cuts off cannot pay twice.
  execute: ({ order }) => `Order ${order} is refunded, with the reference ${idempotencyKey().slice(0, 8)}.`,
});

const agent = new Agent({
  name: 'Refund desk',
  model: LLM_MODEL,
  instructions: 'You work at a refund desk. Be brief.',
  tools: [refund],
});

export default defineAgent({
  name: 'Refund desk',
  description: 'Refunds orders, once you approve.',
  version: '0.1.0',
  resumable: true,
  run: (task) => runAgent(task, agent, { config: { modelProvider } }),
});

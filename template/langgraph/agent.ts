import { ChatOpenAI } from '@langchain/openai';
import { createAgent, humanInTheLoopMiddleware, tool } from 'langchain';
import { defineAgent } from 'tasuki';
import { idempotencyKey, runGraph } from 'tasuki/langgraph';
import * as z from 'zod';

const { LLM_URL, LLM_MODEL, LLM_API_KEY = 'none' } = process.env;
if (!LLM_URL || !LLM_MODEL)
  throw new Error('Set LLM_URL and LLM_MODEL to an OpenAI-compatible API and model');

const refund = tool(
  // Give the key to your payment provider, so that a call which a crash cuts off cannot pay twice.
  ({ order }) => `Order ${order} is refunded, with the reference ${idempotencyKey().slice(0, 8)}.`,
  { name: 'refund', description: 'Refunds an order.', schema: z.object({ order: z.string() }) },
);

const graph = createAgent({
  model: new ChatOpenAI({ model: LLM_MODEL, apiKey: LLM_API_KEY, configuration: { baseURL: LLM_URL } }),
  systemPrompt: 'You work at a refund desk. Be brief.',
  tools: [refund],
  middleware: [humanInTheLoopMiddleware({ interruptOn: { refund: true } })],
});

export default defineAgent({
  name: 'Refund desk',
  description: 'Refunds orders, once you approve.',
  version: '0.1.0',
  resumable: true,
  run: (task) => runGraph(task, graph),
});

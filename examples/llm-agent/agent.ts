import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { type ModelMessage, stepCountIs, streamText, tool } from 'ai';
import { defineAgent, type TaskHandle, textOf } from 'tasuki';
import { z } from 'zod';

const { LLM_URL, LLM_MODEL, LLM_API_KEY } = process.env;
if (!LLM_URL || !LLM_MODEL)
  throw new Error('Set LLM_URL and LLM_MODEL to an OpenAI-compatible API and model');
const model = createOpenAICompatible({ name: 'llm', baseURL: LLM_URL, apiKey: LLM_API_KEY })(LLM_MODEL);

const clock = tool({
  description: 'Gives the date and time in a time zone.',
  inputSchema: z.object({ timeZone: z.string().describe('An IANA name, such as Europe/Oslo') }),
  execute: ({ timeZone }) =>
    new Date().toLocaleString('en', { timeZone, dateStyle: 'full', timeStyle: 'full' }),
});

/** The store is the memory: each finished task of this caller's conversation is a question and its answer. */
async function recall(task: TaskHandle): Promise<ModelMessage[]> {
  const earlier = await task.earlierTasks({ limit: 20 });
  return earlier
    .filter(({ status }) => status.state === 'TASK_STATE_COMPLETED')
    .flatMap(({ history, artifacts }) => [
      { role: 'user', content: textOf(history?.[0]) },
      { role: 'assistant', content: textOf(artifacts?.[0]) },
    ]);
}

async function* answer(task: TaskHandle): AsyncGenerator<string> {
  const { fullStream } = streamText({
    model,
    system: 'You are a brief and helpful assistant.',
    messages: [...(await recall(task)), { role: 'user', content: task.text }],
    tools: { clock },
    stopWhen: stepCountIs(5),
    abortSignal: task.signal,
    // The default prints the whole conversation. The error is thrown below.
    onError: () => {},
  });
  // `textStream` leaves errors out, so a failed call would complete the task with no answer.
  for await (const part of fullStream) {
    if (part.type === 'text-delta') yield part.text;
    if (part.type === 'tool-call') await task.progress(`Using the ${part.toolName}`);
    if (part.type === 'error') throw part.error;
    if (part.type === 'finish' && part.finishReason === 'tool-calls')
      throw new Error('The model kept calling tools and gave no answer');
  }
}

export default defineAgent({
  name: 'Assistant',
  description: 'Answers questions, and knows the time anywhere.',
  version: '1.0.0',
  skills: [{ id: 'chat', name: 'Chat', description: 'Answers in a conversation.', tags: ['chat'] }],
  inputModes: ['text/plain'],
  // After a crash the model is asked again. That is safe while no tool has a side effect outside a `step`.
  resumable: true,
  async run(task) {
    await task.stream('answer', answer(task));
  },
});

/** A scripted model behind OpenAI's chat API, which most frameworks can call. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** They are cut inside words, so that a separator between two of them shows. */
export const CHUNKS = ['Grü', 'ße from the har', 'bour, un', 'broken.'];
export const ANSWER = CHUNKS.join('');

const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 };
const completion = (object, choice) =>
  JSON.stringify({
    id: 'scripted',
    object,
    created: 1,
    model: 'scripted',
    choices: [{ index: 0, ...choice }],
    usage,
  });

export async function serveModel() {
  const server = createServer(async (request, response) => {
    const { stream } = await json(request);
    response.setHeader('content-type', stream ? 'text/event-stream' : 'application/json');
    const message = { role: 'assistant', content: ANSWER };
    if (!stream) return response.end(completion('chat.completion', { message, finish_reason: 'stop' }));
    const choices = CHUNKS.map((content) => ({ delta: { role: 'assistant', content } }));
    for (const choice of [...choices, { delta: {}, finish_reason: 'stop' }])
      response.write(`data: ${completion('chat.completion.chunk', choice)}\n\n`);
    response.end('data: [DONE]\n\n');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { url: `http://127.0.0.1:${server.address().port}/v1`, close: () => server.close() };
}

import { defineAgent, serve } from 'tasuki';
import { CHUNK, chunksAskedFor, ready } from './ready.js';

const agent = defineAgent({
  name: 'Echo',
  description: 'Says it back.',
  version: '1.0.0',
  async run(task) {
    const chunks = chunksAskedFor(task.text);
    if (chunks > 0) await task.stream('echo', Array(chunks).fill(CHUNK));
    else await task.artifact({ name: 'echo', parts: [{ text: task.text }] });
  },
});

// Every default holds: a bearer token, deduplication, logging and an fsync before each answer.
const { url, token } = await serve(agent, { port: 0 });
ready({ url: `${url}/a2a/jsonrpc`, headers: { authorization: `Bearer ${token}` } });

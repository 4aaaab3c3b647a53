import { once } from 'node:events';
import { json } from 'node:stream/consumers';
import { listenOnLoopback } from '../support/servers.ts';

export const say = (text) => text.split(/(?<= )/).map((content) => ({ content }));

/** Like some real providers, it numbers the calls of each response from zero unless it is given ids. */
export const use = (...calls) =>
  calls.map(([name, input, id], index) => ({
    tool_calls: [
      {
        index,
        id: id ?? `call_${index}`,
        type: 'function',
        function: { name, arguments: JSON.stringify(input) },
      },
    ],
  }));

/** In place of a delta, it cuts the connection. */
export const CUT = Symbol('cut');

/** In place of a delta, it ends the response for this reason. With `null`, the stream closes cleanly and gives none. */
export const finish = (reason) => ({ finish: reason });

export const textIn = ({ content }) =>
  typeof content === 'string' ? content : (content ?? []).map(({ text = '' }) => text).join('');

/**
 * A chat-completions endpoint, and the ledger of its requests. `script` gets the tool results since the user's last message,
 * and the request. It gives the deltas of a response, or an HTTP status. Each response costs 10 tokens in and 5 out.
 */
export async function startModel(script) {
  const requests = [];
  const { url } = await listenOnLoopback(async (request, response) => {
    const body = await json(request);
    const turn = body.messages.slice(body.messages.findLastIndex(({ role }) => role === 'user'));
    const results = turn.filter(({ role }) => role === 'tool').map(textIn);
    const entry = {
      ...body,
      results,
      text: textIn(turn[0]),
      headers: request.headers,
      closed: once(response, 'close'),
    };
    const id = `response-${requests.push(entry)}`;
    const deltas = await script(results, entry);
    if (typeof deltas === 'number')
      return response
        .writeHead(deltas, { 'content-type': 'application/json', 'retry-after': '0.01' })
        .end('{"error":{"message":"Not now"}}');

    const fields = { id, created: 1, model: body.model };
    const usage = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 };
    const write = (chunk) =>
      body.stream && response.write(`data: ${JSON.stringify({ ...fields, ...chunk })}\n\n`);
    const message = { role: 'assistant', content: '' };
    response.writeHead(200, { 'content-type': body.stream ? 'text/event-stream' : 'application/json' });
    let reason: string | undefined;
    for await (const delta of deltas) {
      if (delta === CUT) return response.destroy();
      if (delta.finish === null) return response.end();
      reason = delta.finish;
      if (reason) break;
      write({ choices: [{ index: 0, delta: { role: 'assistant', ...delta } }] });
      message.content += delta.content ?? '';
      if (delta.tool_calls) message.tool_calls = [...(message.tool_calls ?? []), ...delta.tool_calls];
    }
    const end = { index: 0, finish_reason: reason ?? (message.tool_calls ? 'tool_calls' : 'stop') };
    if (!body.stream)
      return response.end(JSON.stringify({ ...fields, usage, choices: [{ ...end, message }] }));
    write({ choices: [{ ...end, delta: {} }], usage });
    response.end('data: [DONE]\n\n');
  });
  return { url: `${url}/v1`, requests };
}

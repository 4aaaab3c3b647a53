import { text as readAll } from 'node:stream/consumers';
import { listenOnLoopback } from './servers.ts';

export const cardWith = (supportedInterfaces, fields = {}) => ({
  name: 'Mock',
  supportedInterfaces,
  capabilities: { streaming: true },
  ...fields,
});

export const listed = (url, protocolBinding = 'JSONRPC', fields = {}) => ({
  url,
  protocolBinding,
  protocolVersion: '1.0',
  ...fields,
});

export const taskIn = (state, ...texts) => ({
  id: 't',
  contextId: 'c',
  status: { state: `TASK_STATE_${state}` },
  ...(texts.length > 0 && { artifacts: [{ artifactId: 'a', parts: texts.map((text) => ({ text })) }] }),
});

export const statusUpdate = (state) => ({
  statusUpdate: { taskId: 't', contextId: 'c', status: taskIn(state).status },
});

export const chunk = (text, append = false) => ({
  artifactUpdate: { taskId: 't', contextId: 'c', artifact: { artifactId: 'a', parts: [{ text }] }, append },
});

/** A server that records each request and lets `answer` reply to it. What `answer` returns is sent as JSON. */
export async function mockServer(answer) {
  const requests = [];
  const server = await listenOnLoopback(async (request, response) => {
    const body = await readAll(request);
    const seen = {
      method: request.method,
      path: request.url,
      headers: request.headers,
      body: body.startsWith('{') ? JSON.parse(body) : body,
    };
    requests.push(seen);
    const json = await answer(seen, response);
    if (json !== undefined && json !== response)
      response.setHeader('content-type', 'application/json').end(JSON.stringify(json));
  });
  return { ...server, requests };
}

/** A JSON-RPC agent that answers each method by a function, which is told how often it has been called before. */
export async function mockAgent(methods, cardFields) {
  const calls = [];
  const server = await mockServer(({ method, body }, response) => {
    if (method === 'GET') return cardWith([listed(server.url)], cardFields);
    const envelope = (member) => JSON.stringify({ jsonrpc: '2.0', id: body.id, ...member });
    const earlier = calls.filter((name) => name === body.method).length;
    calls.push(body.method);
    const frames = (members) =>
      new Promise((resolve) => {
        if (!response.headersSent) response.setHeader('content-type', 'text/event-stream');
        response.write(members.map((member) => `data: ${envelope(member)}\n\n`).join(''), resolve);
      });
    const reply = {
      response,
      result: (result) => response.end(envelope({ result })),
      error: (code) => response.end(envelope({ error: { code, message: 'No' } })),
      errorEvent: (code) => frames([{ error: { code, message: 'No' } }]).then(() => response.end()),
      events: (...events) => frames(events.map((result) => ({ result }))),
      eventsThenEnd: (...events) => reply.events(...events).then(() => response.end()),
      eventsThenCut: (...events) => reply.events(...events).then(() => response.destroy()),
    };
    if (methods[body.method]) methods[body.method](reply, earlier);
    else reply.error(-32601);
  });
  return { ...server, calls };
}

import { describe, expect, test } from 'vitest';
import { forever, userMessage } from '../support/calls.ts';
import { metric, start } from '../support/servers.ts';
import { eventsIn, HEADERS, http, rest, rpc } from '../support/wire.ts';

const echo = (task) => task.artifact({ parts: task.message.parts });
const errorInfo = (reason) => ({
  '@type': 'type.googleapis.com/google.rpc.ErrorInfo',
  reason,
  domain: 'a2a-protocol.org',
});

describe('ProtoJSON', () => {
  test('every legal spelling is read, unknown fields are dropped, and the answer is canonical', async () => {
    const { json } = await rpc(await start(echo), 'SendMessage', {
      message: {
        message_id: 'm1',
        role: 1,
        extensions: null,
        kind: 'message',
        parts: [
          { text: 'tea', origin: 'kiosk' },
          { raw: '-_8', media_type: 'text/plain' },
        ],
      },
      configuration: { history_length: '5', return_immediately: null },
    });
    const { id, contextId, history } = json.result.task;
    expect(history).toEqual([
      {
        messageId: 'm1',
        role: 'ROLE_USER',
        taskId: id,
        contextId,
        parts: [{ text: 'tea' }, { raw: '+/8=', mediaType: 'text/plain' }],
      },
    ]);
  });

  test.each([{ raw: 'AA==', text: 'b' }, { filename: 'a.txt' }, { raw: 'not base64!' }, { text: 5 }])(
    'the part %o is invalid',
    async (part) => {
      const { json } = await rpc(await start(echo), 'SendMessage', { message: userMessage([part]) });
      expect(json.error).toMatchObject({
        code: -32602,
        message: expect.stringContaining('message.parts[0]'),
      });
    },
  );

  test('an empty list keeps its required fields', async () => {
    expect((await rest(await start(echo), '/tasks')).json).toEqual({
      tasks: [],
      nextPageToken: '',
      pageSize: 50,
      totalSize: 0,
    });
  });
});

describe('JSON-RPC', () => {
  test.each([
    ['{"jsonrpc":', -32700, null],
    ['', -32700, null],
    ['[]', -32600, null],
    ['{"jsonrpc":"1.0","id":1,"method":"GetTask"}', -32600, 1],
    ['{"jsonrpc":"2.0","id":{},"method":"GetTask"}', -32600, null],
    ['{"jsonrpc":"2.0","id":"a","method":"constructor"}', -32601, 'a'],
    ['{"jsonrpc":"2.0","id":0,"method":"GetTask","params":[1]}', -32602, 0],
  ])('%s gives %i', async (body, code, id) => {
    const { url } = await start(echo);
    expect((await http(`${url}/a2a/jsonrpc`, { body })).json).toMatchObject({
      jsonrpc: '2.0',
      id,
      error: { code },
    });
  });

  test('an error carries its ErrorInfo, with or without a trailing slash', async () => {
    const { url } = await start(echo);
    const { json } = await http(`${url}/a2a/jsonrpc/`, {
      body: { jsonrpc: '2.0', id: 1, method: 'GetTask', params: { id: 'k7' } },
    });
    expect(json.error).toEqual({
      code: -32001,
      message: 'Task "k7" was not found',
      data: [{ ...errorInfo('TASK_NOT_FOUND'), metadata: { taskId: 'k7' } }],
    });
  });

  test('each event of a stream is a response to the request', async () => {
    const { text, headers } = await rpc(await start(echo), 'SendStreamingMessage', {
      message: userMessage('x'),
    });
    expect(headers.get('content-type')).toBe('text/event-stream');
    expect(eventsIn(text).map(({ id, result }) => [id, ...Object.keys(result)])).toEqual([
      [7, 'task'],
      [7, 'statusUpdate'],
      [7, 'artifactUpdate'],
      [7, 'statusUpdate'],
    ]);
  });
});

describe('HTTP+JSON', () => {
  const begin = async (server) =>
    (
      await rest(server, '/message:send', {
        body: { message: userMessage('go'), configuration: { returnImmediately: true } },
      })
    ).json.task.id;

  test('an error is a google.rpc.Status', async () => {
    const { status, json } = await rest(await start(echo), '/tasks/a%2Fb%3Acancel');
    expect([status, json.error]).toMatchObject([
      404,
      {
        code: 404,
        status: 'NOT_FOUND',
        details: [{ ...errorInfo('TASK_NOT_FOUND'), metadata: { taskId: 'a/b:cancel' } }],
      },
    ]);
  });

  test.each([undefined, '{}', 'null'])('cancel takes the body %s', async (body) => {
    const server = await start(forever);
    const headers = body ? {} : { 'content-type': undefined };
    const { json } = await rest(server, `/tasks/${await begin(server)}:cancel`, {
      method: 'POST',
      body,
      headers,
    });
    expect(json.status.state).toBe('TASK_STATE_CANCELED');
  });

  test.each(['GET', 'POST'])('subscribe takes %s, and a silent stream has a heartbeat', async (method) => {
    const server = await start(forever);
    const { body } = await fetch(`${server.url}/a2a/rest/tasks/${await begin(server)}:subscribe`, {
      method,
      headers: HEADERS,
    });
    let text = '';
    for await (const chunk of body.pipeThrough(new TextDecoderStream())) {
      text += chunk;
      if (method === 'POST' || text.endsWith(': heartbeat\n\n')) break;
    }
    expect(Object.keys(eventsIn(text)[0])).toEqual(['task']);
  });

  test.each(['status=working', 'status=TASK_STATE_WORKING', 'status=2&page_size=1&include_artifacts=true'])(
    'the filter %s is understood',
    async (query) => {
      const server = await start(forever);
      const id = await begin(server);
      expect((await rest(server, `/tasks?${query}`)).json.tasks).toMatchObject([{ id }]);
    },
  );

  test('both media types are taken, and the newer one is given when asked for', async () => {
    const server = await start(echo);
    const send = (headers) => rest(server, '/message:send', { body: { message: userMessage('x') }, headers });
    expect(
      (await send({ 'content-type': 'application/a2a+json; charset=utf-8' })).headers.get('content-type'),
    ).toBe('application/json');
    expect((await send({ accept: 'application/a2a+json' })).headers.get('content-type')).toBe(
      'application/a2a+json',
    );
    expect((await send({ 'content-type': 'text/plain' })).json.error.details[0].reason).toBe(
      'CONTENT_TYPE_NOT_SUPPORTED',
    );
  });

  test('an unknown path or method gets JSON', async () => {
    const server = await start(echo);
    expect((await rest(server, '/message:send')).json.error.code).toBe(405);
    expect((await rest(server, '/nope')).json.error.code).toBe(404);
    expect((await http(`${server.url}/`)).json.error.message).toContain('/.well-known/agent-card.json');
  });
});

describe('A2A-Version', () => {
  const getTask = (server, version) => rpc(server, 'GetTask', { id: 't' }, { 'a2a-version': version });

  test('the patch number is ignored, and the query may carry the version', async () => {
    const server = await start(echo);
    const { json, headers } = await getTask(server, '1.0.1');
    expect([json.error.code, headers.get('a2a-version')]).toEqual([-32001, '1.0']);
    expect(
      (await rest(server, '/tasks?A2A-Version=1.0', { headers: { 'a2a-version': undefined } })).status,
    ).toBe(200);
  });

  test('an unknown version is refused on both bindings', async () => {
    const server = await start(echo);
    expect((await getTask(server, '7.0')).json).toMatchObject({ id: 7, error: { code: -32009 } });
    expect((await rest(server, '/tasks', { headers: { 'a2a-version': '7.0' } })).json.error).toMatchObject({
      code: 400,
      details: [errorInfo('VERSION_NOT_SUPPORTED')],
    });
  });

  test('no version means 0.3, and that shows in the error, a header, the log and a metric', async () => {
    const server = await start(echo);
    const { json, headers } = await getTask(server, undefined);
    expect(json.error).toMatchObject({
      code: -32009,
      message: expect.stringContaining('Send "A2A-Version: 1.0"'),
    });
    expect(headers.get('a2a-version')).toBe('0.3');
    expect(server.logs.at(-1).versionAssumed).toBe(true);
    expect(await metric(server, 'tasuki_version_assumed_total')).toBe(1);
  });
});

describe('limits', () => {
  test('a request of over 16 MiB is refused in the format of its binding', async () => {
    const server = await start(echo);
    const message = userMessage('x'.repeat(16 * 1024 * 1024));
    expect(await rpc(server, 'SendMessage', { message })).toMatchObject({
      status: 413,
      json: { jsonrpc: '2.0', error: { code: -32600 } },
    });
    expect(await rest(server, '/message:send', { body: { message } })).toMatchObject({
      status: 413,
      json: { error: { status: 'RESOURCE_EXHAUSTED' } },
    });
  });

  test('a body that declares no length is held to the limit too', async () => {
    const { url } = await start(echo, { limits: { requestBytes: 1000 } });
    const post = (text) => {
      const body = new Blob([JSON.stringify({ message: userMessage(text) })]).stream();
      return fetch(`${url}/a2a/rest/message:send`, {
        method: 'POST',
        headers: HEADERS,
        body,
        duplex: 'half',
      });
    };
    expect([(await post('x')).status, (await post('x'.repeat(1000))).status]).toEqual([200, 413]);
  });

  test('deep nesting and too many parts are refused, and the error names the limit', async () => {
    const server = await start(echo, { limits: { parts: 2 } });
    expect((await rest(server, '/message:send', { body: '['.repeat(1e6) })).json.error.message).toContain(
      'limit of 64',
    );
    const { json } = await rpc(server, 'SendMessage', {
      message: userMessage(Array(3).fill({ text: '[[[' })),
    });
    expect(json.error.message).toContain('limit of 2 parts');
  });

  test('bytes that are not UTF-8 are refused, not mended', async () => {
    const body = Buffer.from(JSON.stringify({ message: userMessage('Grüße') }), 'latin1');
    expect((await rest(await start(echo), '/message:send', { body })).json.error.details[0].reason).toBe(
      'PARSE_ERROR',
    );
  });
});

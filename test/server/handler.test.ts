import { AsyncLocalStorage } from 'node:async_hooks';
import express from 'express';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { createHandler, textOf } from '../../src/index.ts';
import { collect, forever, outline } from '../support/calls.ts';
import { agentWith, listenOnLoopback } from '../support/servers.ts';

async function handlerFor(run) {
  const handler = await createHandler(agentWith({ run }), {
    basePath: '/desk',
    store: ':memory:',
    logLevel: 'silent',
    drainMs: 0,
  });
  onTestFinished(() => handler.close());
  return handler;
}

async function expectWorking(url, options) {
  for (const binding of ['JSONRPC', 'HTTP+JSON']) {
    const agent = await connect(`${url}/desk`, { ...options, bindings: [binding] });
    expect(agent.interface.url).toContain(`${url}/desk/a2a/`);
    const { task } = await agent.send('Grüße');
    expect(textOf((await agent.getTask(task.id)).artifacts[0])).toBe('Grüße');
    expect(outline(await collect(agent.stream('tea')))).toEqual([
      'task SUBMITTED',
      'WORKING',
      'artifact tea',
      'COMPLETED',
    ]);
  }
}

test('the listener serves under a prefix of node:http', async () => {
  const { listener, token } = await handlerFor((task) => task.text);
  await expectWorking((await listenOnLoopback(listener)).url, { bearer: token });
});

test("requests that are handled together each keep the application's async context", async () => {
  const current = new AsyncLocalStorage();
  const { listener, token } = await handlerFor(() => current.getStore());
  const held = [];
  const { url } = await listenOnLoopback((request, response) => {
    if (request.method === 'GET') return listener(request, response);
    held.push(() => current.run(request.headers['x-name'], listener, request, response));
    if (held.length === names.length) for (const handle of held) handle();
  });
  const names = Array.from({ length: 30 }, (_, index) => `name ${index}`);
  const ask = async (name) => {
    const agent = await connect(`${url}/desk`, { bearer: token, headers: { 'x-name': name } });
    return textOf((await agent.send('who')).task.artifacts[0]);
  };
  expect(await Promise.all(names.map(ask))).toEqual(names);
});

test.each([
  ['no body parser', (_request, _response, next) => next()],
  ['a JSON parser before it', express.json()],
])('the listener mounts in Express with %s, and leaves the globals alone', async (_what, middleware) => {
  const globals = [Request, Response];
  const { listener, token } = await handlerFor((task) => task.text);
  await expectWorking((await listenOnLoopback(express().use(middleware).use('/desk', listener))).url, {
    bearer: token,
  });
  expect([Request, Response]).toEqual(globals);
});

test('the web-standard handler needs no socket', async () => {
  const handler = await handlerFor((task) => task.text);
  await expectWorking('https://app.example', {
    bearer: handler.token,
    fetch: (url, init) => handler.fetch(new Request(url, init)),
  });
});

test('leaving a stream of the web-standard handler frees it', async () => {
  const handler = await handlerFor(forever);
  const fetch = (url, init) => handler.fetch(new Request(url, init));
  const agent = await connect('https://app.example/desk', { bearer: handler.token, fetch });
  const metrics = async () =>
    (
      await fetch('https://app.example/desk/metrics', {
        headers: { authorization: `Bearer ${handler.token}` },
      })
    ).text();
  for await (const _event of agent.stream('go')) {
    expect(await metrics()).toContain('tasuki_open_streams 1');
    break;
  }
  await expect.poll(metrics).toContain('tasuki_open_streams 0');
});

import { once } from 'node:events';
import { connect as connectTcp } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { connect, textOf } from '../../src/client/index.ts';
import { callsOn, collect, gate, INTERFACES, outline, stateOf, userMessage } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { startNginx } from '../support/nginx.ts';
import { NGINX_FOLDER } from '../support/optional-tools.ts';
import { freePort } from '../support/postgres.js';
import { tasukiServe } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

test.skipIf(!NGINX_FOLDER)(
  'a rolling restart behind the documented nginx fails no request, and runs each send once',
  async () => {
    const [front, ...ports] = [await freePort(), await freePort(), await freePort()];
    const url = `http://127.0.0.1:${front}/desk`;
    const store = await STORES.at(-1).create();
    const cwd = tempFolder({
      'agent.mjs': `export default { name: 'A', description: 'B', version: '1', resumable: true,
        run: (task) => task.step('work', () => new Promise((done) => setTimeout(done, Number(task.text), task.text))) }`,
      'tasuki.yaml': JSON.stringify({ store, publicUrl: url, auth: 'none', drainMs: 300, logLevel: 'error' }),
    });
    const boot = (port) =>
      tasukiServe(['agent.mjs', '--config', 'tasuki.yaml', '--port', String(port)], { cwd });
    const replicas = [await boot(ports[0]), await boot(ports[1])];
    const nginx = startNginx({ 8080: front, 4101: ports[0], 4102: ports[1] });
    await expect.poll(async () => (await fetch(`${url}/readyz`)).status).toBe(200);
    const agent = await connect(url);
    const bare = await callsOn({ url }, INTERFACES[0], {});

    let [isRolling, sends] = [true, 0];
    const send = (text) => async () => {
      sends++;
      expect(textOf((await bare.task(text)).artifacts[0])).toBe(text);
    };
    const stream = async () => {
      sends++;
      expect(outline(await collect(agent.stream('700'))).slice(-2)).toEqual(['artifact 700', 'COMPLETED']);
    };
    const upload = () => agent.upload(new Blob([new Uint8Array(100_000)])).then(() => sleep(100));
    const load = Promise.all(
      [send('20'), send('20'), send('700'), send('700'), stream, stream, upload].map(async (call) => {
        while (isRolling) await call();
      }),
    );
    const roll = async () => {
      for (const index of [0, 1]) {
        await sleep(300);
        expect((await replicas[index].kill('SIGTERM')).code).toBe(0);
        await boot(ports[index]);
      }
    };
    await Promise.race([load, roll()]).finally(() => {
      isRolling = false;
    });
    await load;
    await agent.upload(new Blob([new Uint8Array(17 * 1024 * 1024)]));
    expect((await agent.listTasks()).totalSize).toBe(sends);
    expect(nginx.statuses().filter((status) => status >= 400)).toEqual([]);
  },
  60_000,
);

/** A server that is shutting down, and stays so until `open` is called. */
async function draining(run, options) {
  const { opened, open } = gate();
  const server = await start((task) => (task.text === 'hold' ? opened : run(task)), {
    ...options,
    drainMs: 20_000,
  });
  await server.send('hold', { as: { scheme: 'token', id: 'bob' }, returnImmediately: true });
  return { server, open };
}

const refusals = ({ logs }) => logs.filter(({ outcome }) => outcome === 'UNAVAILABLE').length;

test.each(INTERFACES)(
  'over $binding $version, a call that was not taken is repeated',
  async ({ binding, version }) => {
    let runs = 0;
    const server = await start(() => `run ${++runs}`, { deduplicate: false });
    const agent = await connect(server.url, {
      bearer: TOKENS.alice,
      bindings: [binding],
      versions: [version],
    });
    const closing = vi.spyOn(server.services, 'closing', 'get').mockReturnValue(true);
    const calls = Promise.all([agent.send('go'), collect(agent.stream('go'))]);
    await expect.poll(() => refusals(server)).toBeGreaterThan(2);
    closing.mockRestore();
    const [{ task }, events] = await calls;
    expect([stateOf(task), outline(events).at(-1), runs]).toEqual(['COMPLETED', 'COMPLETED', 2]);
  },
);

test('a send that a closing server did not take waits until the server is back', async () => {
  const options = { store: await STORES[0].create(), port: await freePort() };
  const { server, open } = await draining(() => 'old', options);
  const agent = await connect(server.url, { bearer: TOKENS.alice });
  const closed = server.close();
  const sent = agent.send('go');
  // The pause after the fifth refusal is long enough for the port to close in.
  await expect.poll(() => refusals(server)).toBe(5);
  open();
  await closed;
  await sleep(1500);
  await start(() => 'new', options);
  expect(textOf((await sent).task.artifacts[0])).toBe('new');
});

test('a refusal closes its connection, and the client gives up at its time limit or its signal', async () => {
  const { server, open } = await draining(() => 'done');
  const [hasty, patient] = await Promise.all(
    [200, 60_000].map((reconnectTimeoutMs) =>
      connect(server.url, { bearer: TOKENS.alice, reconnectTimeoutMs }),
    ),
  );
  void server.close();
  await expect(hasty.send('go')).rejects.toMatchObject({ message: 'The server is shutting down' });
  await expect(patient.send('go', { signal: AbortSignal.timeout(100) })).rejects.toMatchObject({
    name: 'TimeoutError',
  });
  expect((await fetch(`${server.url}/readyz`)).headers.get('connection')).toBe('close');
  open();
});

test('a 503 that does not say that the send was not taken is not repeated', async () => {
  const server = await start(() => 'done');
  let creates = 0;
  server.services.store.create = () => Promise.reject(new Error(`Outcome ${++creates} is unknown`));
  const agent = await connect(server.url, { bearer: TOKENS.alice });
  await expect(agent.send(userMessage('go'))).rejects.toMatchObject({ reason: 'UNAVAILABLE' });
  expect(creates).toBe(1);
});

test('keepAliveMs is announced, and ends an idle connection', async () => {
  const [long, short] = [
    await start(() => {}, { keepAliveMs: 620_000 }),
    await start(() => {}, { keepAliveMs: 50 }),
  ];
  expect((await fetch(`${long.url}/healthz`)).headers.get('keep-alive')).toBe('timeout=620');
  const socket = connectTcp(Number(new URL(short.url).port), '127.0.0.1').resume();
  socket.write('GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n');
  await once(socket, 'close');
});

import { generateKeyPairSync } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { PEERS } from '../interop/peers.ts';
import { launch } from '../support/processes.ts';
import { start } from '../support/servers.ts';
import { accept, NEW, overHttp, overStdio, REVISIONS } from './clients.ts';

const peer = PEERS.find(({ name }) => name.startsWith('Python 1'));
const isWanted = peer.isInstalled || process.env.INTEROP_REQUIRE_PEERS;

describe.runIf(isWanted)('a two-turn booking with an agent on the Python SDK', () => {
  let url = '';
  let stop = () => {};
  beforeAll(async () => {
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const settings = { privateKey: privateKey.export({ format: 'pem', type: 'pkcs8' }) };
    const [command, ...args] = peer.command('server');
    const atEnd = (kill) => {
      stop = kill;
    };
    const server = launch(command, [...args, JSON.stringify(settings)], { env: peer.env, atEnd });
    [, url] = await server.printed(/listening at (\S+)\n/);
  }, 60_000);
  afterAll(() => stop());

  const bridges = {
    'tasuki mcp': (options) => overStdio([url], options),
    '/mcp': async (options) => overHttp(await start(undefined, { agents: { bucherei: { url } } }), options),
  };
  const cases = Object.keys(bridges).flatMap((bridge) => REVISIONS.map((revision) => [bridge, revision]));
  const booked = { structuredContent: { state: 'completed', text: 'To Lisbon' } };

  test.each(cases)('by a handle, through %s in %s', async (bridge, revision) => {
    const { call } = await bridges[bridge]({ revision });
    const { structuredContent: asked } = await call('ask_bucherei', { message: 'ask' });
    expect(asked).toMatchObject({ state: 'input_required', text: 'Where?' });
    const result = await call('answer_task', { handle: asked.handle, message: 'Lisbon' });
    expect(result).toMatchObject(booked);
    expect(result.structuredContent).toMatchObject({ handle: asked.handle, contextId: asked.contextId });
  });

  test.each(cases.filter(([bridge, revision]) => bridge !== '/mcp' || revision === NEW))(
    'by an input request, through %s in %s',
    async (bridge, revision) => {
      const { call, forms } = await bridges[bridge]({ revision, respond: () => accept('Lisbon') });
      expect(await call('ask_bucherei', { message: 'ask' })).toMatchObject(booked);
      expect(forms).toEqual(['Bücherei asks: Where?']);
    },
  );
});

import { generateKeyPairSync } from 'node:crypto';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { expectContract } from '../contract/scripted.ts';
import { PEERS } from '../interop/peers.ts';
import { scriptedAgent } from '../interop/scripted-agent.ts';
import { badAgent } from '../support/bad-agent.ts';
import { INTERFACES } from '../support/calls.ts';
import { startRootGateway } from '../support/gateways.ts';
import { launch } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { ALLOW_LOOPBACK } from '../support/webhooks.ts';

const privateKey = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
  format: 'pem',
  type: 'pkcs8',
});

describe.each(INTERFACES)('the contract over $binding $version', (via) => {
  test('holds with no gateway', async () => expectContract(await start(scriptedAgent, ALLOW_LOOPBACK), via));

  test('holds in front of an agent with all seven faults', async () =>
    expectContract(await startRootGateway({ url: (await badAgent()).url }, ALLOW_LOOPBACK), via));

  test('holds in front of a Tasuki agent on the other version', async () => {
    const { url } = await start(scriptedAgent);
    const entry = {
      url,
      bearer: TOKENS.bob,
      bindings: via.binding,
      versions: via.version === '1.0' ? '0.3' : '1.0',
    };
    await expectContract(await startRootGateway(entry, ALLOW_LOOPBACK), via);
  });
});

describe.each(PEERS.filter(({ isInstalled }) => isInstalled))('the contract in front of $name', (peer) => {
  const upstream = {};
  const stops = [];
  afterAll(() => Promise.all(stops.map((stop) => stop())));
  beforeAll(async () => {
    const [command, ...args] = peer.command('server');
    const { printed } = launch(command, [...args, JSON.stringify({ privateKey })], {
      env: peer.env,
      atEnd: (stop) => stops.push(stop),
    });
    [, upstream.url] = await printed(/listening at (\S+)\n/);
  }, 60_000);

  // Each of our interfaces meets another of the upstream's, so that all of both are used.
  const theirs = INTERFACES.filter(({ version }) =>
    [...peer.versions, ...(peer.alsoServes ?? [])].includes(version),
  );
  const pairs = INTERFACES.map((via, index) => ({ via, to: theirs[(index + 4) % theirs.length] }));
  test.each(pairs)('from $via.binding $via.version to $to.binding $to.version', async ({ via, to }) => {
    const base64Twice = to.version === '0.3' && (peer.base64Twice ?? []).includes(to.binding);
    const entry = { url: upstream.url, bindings: to.binding, versions: to.version, base64Twice };
    await expectContract(await startRootGateway(entry, ALLOW_LOOPBACK), via);
  });
});

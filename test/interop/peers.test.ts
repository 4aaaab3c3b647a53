import { generateKeyPairSync } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { tempFolder } from '../support/folders.ts';
import { launch } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { KNOWN_FAILURES } from './known-failures.ts';
import { PEERS } from './peers.ts';
import { EXPECTED, playScenarios, TIMEOUT_MS } from './scenarios.ts';
import { scriptedAgent } from './scripted-agent.ts';

const BINDINGS = ['JSONRPC', 'HTTP+JSON', 'GRPC'];
const newKeys = () => generateKeyPairSync('ec', { namedCurve: 'P-256' });
const { privateKey, publicKey } = newKeys();
const otherKey = newKeys().publicKey;
const pem = (key) => key.export({ format: 'pem', type: key.type === 'private' ? 'pkcs8' : 'spki' });

function run(peer, role, settings, atEnd) {
  const [command, ...args] = peer.command(role);
  return launch(command, [...args, JSON.stringify(settings)], { env: peer.env, atEnd });
}

/** A known failure must fail in its known way, so that a peer's mended release is noticed. */
function expectCells(results, peer, role, version, binding, log) {
  const expected = { ...EXPECTED };
  for (const failure of KNOWN_FAILURES) {
    const applies =
      failure.peer === peer.name &&
      failure.role === role &&
      failure.version === version &&
      failure.bindings.includes(binding);
    if (applies)
      for (const scenario of failure.scenarios) expected[scenario] = expect.stringMatching(failure.seen);
  }
  for (const scenario of peer.lacks ?? []) expected[scenario] = undefined;
  expect(results, log).toEqual(expected);
}

for (const peer of PEERS) {
  if (!peer.isInstalled) {
    const advice = `${peer.name} is not installed: run test/interop/install-peers.sh`;
    if (process.env.INTEROP_REQUIRE_PEERS)
      test(`${peer.name} is installed`, () => expect(peer.isInstalled, advice).toBe(true));
    else test.skip(advice);
    continue;
  }

  describe(peer.name, () => {
    const server = {};
    const stops = [];
    afterAll(() => Promise.all(stops.map((stop) => stop())));
    beforeAll(async () => {
      const { output, printed } = run(peer, 'server', { privateKey: pem(privateKey) }, (stop) =>
        stops.push(stop),
      );
      server.output = output;
      [, server.url] = await printed(/listening at (\S+)\n/);
    }, 60_000);

    const routes = [...peer.versions, ...(peer.alsoServes ?? [])].flatMap((version) =>
      BINDINGS.map((binding) => [version, binding]),
    );
    describe.each(routes)('%s over %s', (version, binding) => {
      const base64Twice = version === '0.3' && (peer.base64Twice ?? []).includes(binding);

      if (peer.versions.includes(version))
        test('its client talks to our server', async () => {
          const folder = tempFolder({ 'key.json': JSON.stringify(privateKey.export({ format: 'jwk' })) });
          const ours = await start(
            { ...scriptedAgent, name: 'Bücherei' },
            {
              // No peer speaks 1.1, and none may notice that it is on.
              versions: ['1.1', '1.0', '0.3'],
              push: { allow: ['127.0.0.1'] },
              signing: { keyFiles: [join(folder, 'key.json')] },
              base64TwiceCallers: base64Twice ? ['alice'] : [],
            },
          );
          const { stdout, stderr } = await run(peer, 'client', {
            url: ours.url,
            version,
            binding,
            token: TOKENS.alice,
            publicKey: pem(publicKey),
            otherKey: pem(otherKey),
            timeoutMs: TIMEOUT_MS,
          }).ended;
          // An SDK may log to stdout too, so the report is the last line.
          const results = JSON.parse(stdout.trim().split('\n').at(-1) || '{}');
          expectCells(results, peer, 'client', version, binding, stderr);
        });

      test('our client talks to its server', async () => {
        const { url, output } = server;
        const agent = await connect(url, { versions: [version], bindings: [binding], base64Twice });
        const results = await playScenarios(agent, { url, publicKey, otherKey }, peer.lacks);
        expectCells(results, peer, 'server', version, binding, output.stderr.slice(-1500));
        expect(agent.card.securitySchemes).toEqual({
          bearer: { httpAuthSecurityScheme: { scheme: 'Bearer' } },
        });
      });
    });
  });
}

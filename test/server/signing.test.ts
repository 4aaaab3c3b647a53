import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AgentCard, generateAgentCardSignature } from '@a2a-js/sdk';
import { expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { createHandler } from '../../src/index.ts';
import { generateSigningKey, importSigningKey, signCard } from '../../src/protocol/signing/sign-card.ts';
import { signedForms } from '../../src/protocol/signing/signed-forms.ts';
import { tempFolder } from '../support/folders.ts';
import { cardWith, listed, mockServer } from '../support/mock-agent.ts';
import { tasuki } from '../support/processes.ts';
import { agentWith, start, TOKENS } from '../support/servers.ts';
import { http } from '../support/wire.ts';

async function newKey(alg = 'ES256') {
  const jwk = await generateSigningKey(alg);
  return {
    ...(await importSigningKey(jwk)),
    file: join(tempFolder({ 'key.json': JSON.stringify(jwk) }), 'key.json'),
  };
}

const signedBy = (keys, options) =>
  start(() => 'ok', { signing: { keyFiles: keys.map(({ file }) => file) }, ...options });
const cardOf = ({ url }, version) =>
  http(`${url}/.well-known/agent-card.json`, { headers: { 'a2a-version': version } });
const untrusted = { reason: 'UNTRUSTED_CARD' };

test('the signed text follows the presence rules and RFC 8785', () => {
  const extensions = [{ uri: 'u', required: false, params: { ｚ: 0.000003, '🌱': 2, empty: '' } }];
  const card = {
    name: 'Bücherei',
    description: '',
    skills: [],
    securityRequirements: [],
    iconUrl: '',
    odd: [],
    capabilities: { streaming: false, extensions },
    signatures: [{}],
  };
  expect(signedForms(card)[0].payload).toBe(
    '{"capabilities":{"extensions":[{"params":{"empty":"","🌱":2,"ｚ":0.000003},"uri":"u"}],"streaming":false},"description":"","iconUrl":"","name":"Bücherei","odd":[],"skills":[]}',
  );
});

test('each key of a rotation verifies the public and the extended card, and is published without its private half', async () => {
  const keys = [await newKey(), await newKey('EdDSA'), await newKey('RS256')];
  const { url } = await signedBy(keys);
  for (const { publicJwk } of keys) {
    const agent = await connect(url, { trustedKeys: publicJwk, bearer: TOKENS.alice, bindings: ['GRPC'] });
    expect(agent.signature).toEqual({ kid: publicJwk.kid, form: 'specification', unsigned: [] });
    expect((await connect(await agent.getExtendedCard(), { trustedKeys: [publicJwk] })).signature.kid).toBe(
      publicJwk.kid,
    );
  }
  const jwks = `${url}/.well-known/jwks.json`;
  expect((await http(jwks)).json).toEqual({ keys: keys.map(({ publicJwk }) => publicJwk) });
  expect((await http(jwks)).text).not.toContain('"d"');
  expect((await connect(url, { trustedKeys: jwks })).signature.kid).toBe(keys[0].publicJwk.kid);
});

test.each(['1.0', undefined])(
  'changing or removing anything on the card for version %s breaks the signature',
  async (version) => {
    const key = await newKey();
    const { json: card } = await cardOf(await signedBy([key]), version);
    const options = { trustedKeys: key.publicJwk };
    await connect(card, options);
    const paths = (value, path = []) =>
      typeof value === 'object'
        ? Object.entries(value).flatMap(([name, inner]) => [
            [...path, name],
            ...paths(inner, [...path, name]),
          ])
        : [];
    // An empty list of scopes and none at all are the same to the protocol.
    for (const path of paths({ ...card, signatures: undefined }).filter(
      (names) => !['signatures', 'list'].includes(names.at(-1)),
    )) {
      for (const change of [
        (value) => (typeof value === 'string' ? `${value}x` : undefined),
        () => undefined,
      ]) {
        const changed = structuredClone(card);
        const holder = path.slice(0, -1).reduce((inner, name) => inner[name], changed);
        holder[path.at(-1)] = change(holder[path.at(-1)]);
        await expect(connect(JSON.parse(JSON.stringify(changed)), options), path.join('.')).rejects.toThrow();
      }
    }
    await expect(connect({ ...card, url: 'https://elsewhere.example' }, options)).rejects.toMatchObject({
      ...untrusted,
      message: expect.stringContaining('does not match'),
    });
  },
);

test('a key that the card itself names is not trusted, and an unsigned card only if that is allowed', async () => {
  const [ours, theirs] = [await newKey(), await newKey()];
  const keyServer = await mockServer(() => ({ keys: [theirs.publicJwk] }));
  const card = cardWith([listed('https://agent.example')]);
  const trustedKeys = ours.publicJwk;
  await expect(
    connect(await signCard(card, [theirs], keyServer.url), { trustedKeys, requireSignature: false }),
  ).rejects.toMatchObject(untrusted);
  expect(keyServer.requests).toEqual([]);
  await expect(connect(card, { trustedKeys })).rejects.toThrow('is not signed');
  expect((await connect(card, { trustedKeys, requireSignature: false })).signature).toBeUndefined();
  await expect(connect(card, { trustedKeys: '' })).rejects.toThrow('Expected a URL');
  await expect(connect(card, { requireSignature: true })).rejects.toThrow('needs trustedKeys');
});

test("what the official SDK's signature leaves out is reported and dropped", async () => {
  const { privateKey, publicJwk } = await newKey();
  const card = cardWith([listed('https://agent.example')], {
    description: '',
    securityRequirements: [{ schemes: { bearer: { list: [] } } }],
  });
  const { signatures } = await generateAgentCardSignature(privateKey, {
    alg: 'ES256',
    typ: 'JOSE',
    kid: publicJwk.kid,
  })(AgentCard.fromJSON(card));
  const agent = await connect({ ...card, signatures }, { trustedKeys: publicJwk });
  expect(agent.signature).toMatchObject({ form: 'sdk', unsigned: ['securityRequirements'] });
  expect(agent.card).not.toHaveProperty('securityRequirements');
});

test('the ETag outlasts a restart, and changes with the keys', async () => {
  const [one, two] = [await newKey(), await newKey()];
  const etagWith = async (key) =>
    (await cardOf(await signedBy([key], { publicUrl: 'https://agents.example.com' }))).headers.get('etag');
  const first = await etagWith(one);
  expect([(await etagWith(one)) === first, (await etagWith(two)) === first]).toEqual([true, false]);
});

test('a handler does not sign an address that a request names', async () => {
  const signing = { keyFiles: (await newKey()).file };
  await expect(createHandler(agentWith({ run() {} }), { signing, store: ':memory:' })).rejects.toThrow(
    'signing needs publicUrl',
  );
});

test('tasuki card keygen, sign and verify', async () => {
  const cwd = tempFolder({
    'card.json': `\ufeff${JSON.stringify(cardWith([listed('https://agent.example')]))}`,
  });
  const saving = async (file, ...args) =>
    writeFileSync(join(cwd, file), (await tasuki(['card', ...args], { cwd })).stdout);
  await saving('keys.json', 'keygen', 'key.json', '--kid', 'k1');
  await saving('signed.json', 'sign', 'card.json', '--key', 'key.json');
  expect(statSync(join(cwd, 'key.json')).mode & 0o777).toBe(0o600);
  const verify = (file) => tasuki(['card', 'verify', file, '--trusted-keys', 'keys.json'], { cwd });
  expect(await verify('signed.json')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Signed by the key k1'),
  });
  expect((await verify('card.json')).code).toBe(1);
  expect(await tasuki(['card', 'keygen', 'key.json'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('never overwritten'),
  });
});

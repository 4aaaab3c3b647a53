import { generateKeyPairSync, sign } from 'node:crypto';
import canonicalize from 'canonicalize';
import { goodServer } from '../subjects.ts';
import { broken, OLD, set } from './spoilers.ts';

const { privateKey, publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
const trusting = { connect: { trustedKeys: publicKey.export({ format: 'jwk' }) } };
const base64url = (text) => Buffer.from(text).toString('base64url');

function signed(card, header = { alg: 'ES256', kid: 'one' }) {
  const guarded = base64url(JSON.stringify(header));
  const input = `${guarded}.${base64url(canonicalize(card))}`;
  const signature = sign('sha256', Buffer.from(input), { key: privateKey, dsaEncoding: 'ieee-p1363' });
  return Object.assign(card, {
    signatures: [{ protected: guarded, signature: signature.toString('base64url') }],
  });
}

const listing = (fields) => ({
  card: ({ supportedInterfaces: listed }) => listed.push({ ...listed[0], ...fields(listed[0]) }),
});
const withoutHeader = (name) => ({ card: (_card, { headers }) => delete headers[name] });
const open = { auth: 'none' };

export const CARD_FAULTS = {
  'card-readable': { card: (card) => set(card, { skills: 'none' }) },
  'card-required-fields': { card: (card) => delete card.version },
  'card-field-forms': { card: (card) => set(card, { icon_url: 'icon.png' }) },
  'card-lists-filled': { card: (card) => set(card.skills[0], { tags: [] }) },
  'card-skill-ids': { card: ({ skills }) => skills.push(skills[0]) },
  'card-media-types': { card: (card) => set(card, { defaultOutputModes: ['text'] }) },
  'card-interface-names': { card: (card) => set(card.supportedInterfaces[0], { protocolVersion: '1.0.1' }) },
  'card-schemes-defined': {
    card: (card) => card.securityRequirements.push({ schemes: { other: { list: [] } } }),
  },
  'card-security-form': {
    card: (card) => set(card, { securityRequirements: [{ schemes: { bearer: [] } }] }),
  },
  'card-well-known': {
    request(call) {
      if (call.path.endsWith('agent-card.json')) return { status: 404 };
      call.path = call.path.replace('agent.json', 'agent-card.json');
    },
  },
  'card-content-type': { card: (_card, { headers }) => set(headers, { 'content-type': 'text/html' }) },
  'card-cache-control': withoutHeader('cache-control'),
  'card-etag': withoutHeader('etag'),
  'card-not-modified': { request: ({ headers }) => void delete headers['if-none-match'] },
  'card-for-old-clients': { via: OLD, card: (card) => delete card.url },
  'extended-card-served': broken('GetExtendedAgentCard'),
  // Neither of these two addresses is called: they are on other hosts.
  'card-addresses-dialable': listing(() => ({ url: 'http://0.0.0.0:9000/rpc' })),
  'card-addresses-encrypted': { ...listing(() => ({ url: 'http://agent.invalid/rpc' })), control: 'skip' },
  'card-no-bypass': async () => {
    const unguarded = await goodServer({}, open);
    return listing(({ url }) => ({ url: unguarded.url + new URL(url).pathname }));
  },
  'card-no-credentials': listing(({ url }) => ({ url: `${url}?api_key=left-on-the-card` })),
  'card-signature-header': {
    card: (card) => signed(card, { alg: 'ES256' }),
    healthy: { card: (card) => signed(card) },
  },
  'card-signature-valid': {
    server: open,
    options: trusting,
    card: (card) => set(signed(card), { name: 'Changed' }),
    healthy: { card: (card) => signed(card) },
  },
  'card-signature-covers': {
    server: open,
    options: trusting,
    // As an SDK does that signs only the fields that it knows.
    card: (card) => set(signed(card), { homepage: 'unsigned' }),
    healthy: { card: (card) => signed(card) },
  },
};

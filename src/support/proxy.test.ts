import { expect, test } from 'vitest';
import { proxyFor } from './proxy.ts';

const both = { HTTP_PROXY: 'plain.example:3128', HTTPS_PROXY: 'http://secure.example' };

test.each([
  ['http://agent.example', {}, 'plain.example:3128'],
  ['https://agent.example', {}, 'secure.example'],
  ['https://agent.example', { https_proxy: 'lower.example' }, 'lower.example'],
  ['https://agent.example', { HTTPS_PROXY: '' }, undefined],
  ['http://localhost:4100', {}, undefined],
  ['http://127.8.0.1', {}, undefined],
  ['http://[::1]', {}, undefined],
  ['http://0.0.0.0:4100', {}, undefined],
  ['http://localhost', { NO_PROXY: '<-loopback>' }, 'plain.example:3128'],
  ['https://a.b.example', { NO_PROXY: 'other, .B.example' }, undefined],
  ['https://b.example.', { no_proxy: '*.b.example' }, undefined],
  ['https://ab.example', { NO_PROXY: 'b.example,' }, 'secure.example'],
  ['https://b.example', { NO_PROXY: 'b.example:443' }, undefined],
  ['https://b.example:8443', { NO_PROXY: 'b.example:443' }, 'secure.example'],
  ['https://b.example', { NO_PROXY: '*' }, undefined],
  ['https://10.1.2.3', { NO_PROXY: '10.0.0.0/8' }, undefined],
  ['https://11.1.2.3', { NO_PROXY: '10.0.0.0/8,1.2.3,11.0.0.0/99' }, 'secure.example'],
  ['https://[fd00::5]:81', { NO_PROXY: '[fd00::5]:81' }, undefined],
  ['https://[fd00::5]', { NO_PROXY: 'fd00::/8' }, undefined],
])('%s with %j goes through %s', (url, env, host) => {
  expect(proxyFor(new URL(url), { ...both, ...env })?.host).toBe(host);
});

test('a proxy of another kind is named by its variable, without its password', () => {
  expect(() => proxyFor(new URL('http://agent.example'), { HTTP_PROXY: 'ftp://a:secret@b' })).toThrow(
    /^HTTP_PROXY must be an http:\/\/ or https:\/\/ URL$/,
  );
});

import { createHash } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { tempFolder } from '../support/folders.ts';
import { keysIn, newBucket } from '../support/s3.js';
import { TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

export { text as textIn } from 'node:stream/consumers';

export const MIB = 1024 * 1024;
export const S3 = inject('s3');

const withoutMarker = (names) => names.filter((name) => !name.startsWith('marker-'));

export const namesIn = (folder) => (existsSync(folder) ? withoutMarker(readdirSync(folder)) : []);

export async function inFolder() {
  const folder = join(tempFolder(), 'files');
  return { files: { folder }, stored: async () => namesIn(folder) };
}

export async function inBucket() {
  const s3 = await newBucket(S3);
  return { files: { s3 }, stored: async () => withoutMarker(await keysIn(s3)) };
}

/** Each store with a folder, and the last with S3 too. `stored` lists what the storage holds, half files included. */
export const SETUPS = [
  ...STORES.map((store) => [store, 'a folder', inFolder]),
  ...(S3 ? [[STORES.at(-1), 'S3', inBucket]] : []),
].map(([store, storage, open]) => ({
  name: `${store.name} with ${storage}`,
  async create(more = {}) {
    const { files, stored } = await open();
    return { stored, options: { store: await store.create(), ...more, files: { ...files, ...more.files } } };
  },
}));

export const clientOf = ({ url }, name = 'alice', options = {}) =>
  connect(url, { bearer: TOKENS[name], ...options });

export const asCaller = (name, headers) => ({
  headers: { authorization: `Bearer ${TOKENS[name]}`, ...headers },
});

/** Every chunk differs, so bytes that are out of order change the hash. */
export async function* bytes(size) {
  for (let at = 0; at < size; at += 100_000) yield Buffer.alloc(Math.min(100_000, size - at), `${at} `);
}

export async function hashOf(chunks) {
  const hash = createHash('sha256');
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}

export const fileIn = (task) => task.artifacts[0].parts[0];

/** An agent that gives each file back as a file of its own. */
export const copier = {
  inputModes: ['*/*'],
  async run(task) {
    for (const part of task.message.parts.filter(({ text }) => text === undefined))
      await task.file(part.filename ?? 'copy', () => task.open(part), { mediaType: part.mediaType });
  },
};

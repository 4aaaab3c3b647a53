import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { AwsClient } from 'aws4fetch';
import { folderWith, freePort } from './postgres.js';

const KEYS = { accessKeyId: 'tasuki', secretAccessKey: 'a-secret-for-tests' };

/** It looks for no update, reports to nobody, and has no web console. */
const QUIET = { MINIO_UPDATE: 'off', MINIO_CALLHOME_ENABLE: 'off', MINIO_BROWSER: 'off' };

const client = new AwsClient({ ...KEYS, service: 's3', region: 'us-east-1' });

/** A new MinIO server on loopback. */
export async function startS3() {
  const folder = mkdtempSync(join(tmpdir(), 'tasuki-s3-'));
  const address = `127.0.0.1:${await freePort()}`;
  const env = {
    ...QUIET,
    HOME: folder,
    MINIO_ROOT_USER: KEYS.accessKeyId,
    MINIO_ROOT_PASSWORD: KEYS.secretAccessKey,
  };
  const args = ['server', '--quiet', '--address', address, join(folder, 'data')];
  const child = spawn(join(folderWith('minio'), 'minio'), args, {
    env,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const ended = once(child, 'exit');
  const endpoint = `http://${address}`;
  while (!(await fetch(`${endpoint}/minio/health/cluster`).catch(() => {}))?.ok) {
    if (child.exitCode !== null) throw new Error('minio did not start');
    await sleep(50);
  }
  return {
    endpoint,
    async remove() {
      child.kill('SIGKILL');
      await ended;
      rmSync(folder, { recursive: true });
    },
  };
}

/** Gives the `files.s3` option for a new, empty bucket. */
export async function newBucket(endpoint) {
  const bucket = `test-${randomBytes(6).toString('hex')}`;
  const response = await client.fetch(`${endpoint}/${bucket}`, { method: 'PUT' });
  if (!response.ok) throw new Error(await response.text());
  return { endpoint, bucket, prefix: 'agent/files/', ...KEYS };
}

/** The bucket's objects, and its multipart uploads that are neither completed nor aborted. */
export async function keysIn({ endpoint, bucket, prefix }) {
  const list = async (query) => (await client.fetch(`${endpoint}/${bucket}?${query}`)).text();
  const keys = (xml) => [...xml.matchAll(/<Key>([^<]*)/g)].map(([, key]) => key.slice(prefix.length));
  return [...keys(await list('list-type=2')), ...keys(await list('uploads')).map((key) => `${key}.part`)];
}

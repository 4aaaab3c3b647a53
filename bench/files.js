/** A large file in and out of `tasuki serve`, and the most memory that the server had. It needs Linux. */
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { parseArgs } from 'node:util';
import { connect } from '../dist/client/index.js';
import { folderWith } from '../test/support/postgres.js';
import { newBucket, startS3 } from '../test/support/s3.js';
import { withTasuki } from './server.js';

const { values: flags } = parseArgs({ options: { megabytes: { type: 'string', default: '500' } } });
const MB = 1_000_000;

const AGENT = `export default { name: 'Copier', description: 'Gives a file back.', version: '1',
  run: (task) => task.file('copy', () => task.open(task.message.parts[0])) };`;

async function* content(hash) {
  for (let sent = 0; sent < Number(flags.megabytes); sent++) {
    const chunk = randomBytes(MB);
    hash.update(chunk);
    yield chunk;
  }
}

function measure(name, files) {
  const config = { files, auth: { tokens: { bench: 'bench' } } };
  return withTasuki({ agent: AGENT, config }, async (server) => {
    const client = await connect(server.origin, { bearer: 'bench' });
    const row = { storage: name, 'RSS at start, MB': Math.round(server.residentBytes() / MB) };
    const timed = async (what, work) => {
      const startedAt = performance.now();
      const result = await work();
      row[`${what}, s`] = Math.round((performance.now() - startedAt) / 100) / 10;
      return result;
    };
    const [sent, received] = [createHash('sha256'), createHash('sha256')];
    const part = await timed('upload', () => client.upload(content(sent)));
    const { task } = await timed('task', () => client.send([part]));
    await timed('download', async () => {
      for await (const chunk of await client.download(task.artifacts[0].parts[0])) received.update(chunk);
    });
    assert.equal(received.digest('hex'), sent.digest('hex'));
    return { ...row, 'peak RSS, MB': Math.round(server.peakResidentBytes() / MB) };
  });
}

const rows = [await measure('folder', {})];
if (folderWith('minio')) {
  const { endpoint, remove } = await startS3();
  rows.push(
    await newBucket(endpoint)
      .then((s3) => measure('S3', { s3 }))
      .finally(remove),
  );
} else console.warn('minio is not installed, so S3 is left out.');
console.table(rows);

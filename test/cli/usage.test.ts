import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, tempFolder } from '../support/folders.ts';
import { HAS_PYTHON } from '../support/optional-tools.ts';
import { launch, tasuki } from '../support/processes.ts';
import { closedUrl, start, TOKENS } from '../support/servers.ts';

test.each([
  ['no space in the name', 'send', 'URL', 'x', '-H', 'bad name: s3cret'],
  ['--header takes printable', 'send', 'URL', 'x', '-H', 'Name: s3cret\nx'],
  ['--bearer takes printable', 'send', 'URL', 'x', '--bearer', 's3cret\nx'],
  ['--tls-key needs --tls-cert', 'send', 'URL', 'x', '--tls-key', 'file'],
  ['needs --oauth-client', 'send', 'URL', 'x', '--oauth-issuer', 'URL'],
  ['It is empty', 'send', 'URL', 'x', '--task-id', ''],
  ['--second-basic takes', 'check', 'URL', '--second-basic', 's3cret'],
  ['Expected a host', 'check', 'URL', '--allow-host', 'https://agent.invalid'],
  ['cannot write', 'check', 'URL', '--before-restart', '.'],
  ['There is no store', 'store', 'backup', 'copy.db'],
  ['Cannot write the key', 'card', 'keygen', 'missing/key.json'],
  ['already exists', 'init', 'file'],
])('a mistake on the command line exits with 2, and shows no secret: %s', async (said, ...args) => {
  const url = await closedUrl();
  const { code, stderr } = await tasuki(
    args.map((arg) => (arg === 'URL' ? url : arg)),
    { cwd: tempFolder({ file: 'x' }) },
  );
  expect([code, stderr, stderr.includes('s3cret')]).toEqual([2, expect.stringContaining(said), false]);
});

test("help gives a command's own flags before those of the connection", async () => {
  expect((await tasuki(['send', '--help'])).stdout).toMatch(
    /\nOptions:\n.*--task-id.*\nConnection:\n {2}--bearer/s,
  );
});

test.runIf(HAS_PYTHON)('a command does its job though nobody reads its remarks', async () => {
  const { url } = await start(() => 'ok');
  const closeStderr =
    'import os, sys; r, w = os.pipe(); os.close(r); os.dup2(w, 2); os.execv(sys.argv[1], sys.argv[1:])';
  const command = [
    process.execPath,
    join(ROOT, 'dist/cli/main.js'),
    'send',
    url,
    'x',
    '--bearer',
    TOKENS.alice,
  ];
  expect(await launch('python3', ['-c', closeStderr, ...command]).ended).toMatchObject({
    code: 0,
    stdout: 'ok\n',
  });
});

import { expect, test } from 'vitest';
import { authority } from '../support/certificates.ts';
import { tempFolder } from '../support/folders.ts';
import { tasuki } from '../support/processes.ts';
import { start } from '../support/servers.ts';

test('a client certificate serves for a send and for the checker', async () => {
  const { caFile, tls, client } = await authority('Test authority');
  const { url } = await start((task) => task.caller.id, { tls, auth: { mtls: { caFile } } });
  const cwd = tempFolder(await client('erin'));
  const flags = ['--tls-ca', caFile, '--tls-cert', 'cert', '--tls-key', 'key'];
  const [sent, checked] = await Promise.all([
    tasuki(['send', url, 'Who am I?', ...flags], { cwd }),
    tasuki(['check', url, '--only', 'auth-enforced,interfaces-answer,get-task', ...flags], { cwd }),
  ]);
  expect(sent).toMatchObject({ code: 0, stdout: 'erin\n' });
  expect(checked.stdout).toContain('3 passed, 0 failed');
});

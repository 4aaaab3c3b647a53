import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { userMessage } from '../support/calls.ts';
import { ROOT, tempFolder } from '../support/folders.ts';
import { launch } from '../support/processes.ts';
import { TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';
import { http, rest } from '../support/wire.ts';

test('the demo books a flight, stays up, and prints commands that work as they are pasted', async () => {
  const cwd = tempFolder();
  const demo = launch(join(ROOT, 'node_modules/.bin/jiti'), [join(ROOT, 'examples/flight-desk/demo.ts')], {
    cwd,
    env: { PORT: '0' },
  });
  const [commands] = await demo.printed(/export .*\n +npx tasuki .*\n/);
  expect(demo.output.stdout).toMatch(/From where to where\?[\s\S]*Booking TK114[\s\S]*TASK_STATE_COMPLETED/);
  // The folder gets the command as an installed package would give it. Offline, npx can run no other.
  mkdirSync(join(cwd, 'node_modules/.bin'), { recursive: true });
  const command = `#!/bin/sh\nexec "${process.execPath}" "${join(ROOT, 'dist/cli/main.js')}" "$@"\n`;
  writeFileSync(join(cwd, 'node_modules/.bin/tasuki'), command, { mode: 0o755 });
  const env = { npm_config_offline: 'true', npm_config_update_notifier: 'false' };
  const paste = (text) => launch('sh', ['-c', text], { cwd, env }).ended;
  const asked = await paste(commands);
  expect(asked).toMatchObject({ code: 0, stdout: 'From where to where?\n' });
  const [, answer] = /Answer with: (npx .*)/.exec(asked.stderr);
  const answered = await paste(commands.replace(/npx .*/, answer.replace('<your answer>', 'Naha to Oslo')));
  expect(answered).toMatchObject({ code: 0, stderr: expect.stringContaining('[completed]') });
  expect((await demo.kill('SIGINT')).code).toBe(0);
});

const deployed = (name) => readFileSync(join(ROOT, 'deploy', name), 'utf8');

test('the Dockerfile copies only what the repository has', () => {
  const copied = [...deployed('Dockerfile').matchAll(/^COPY (?!--from)(.+) \S+$/gm)].flatMap(([, paths]) =>
    paths.split(' '),
  );
  expect(copied).toContain('src');
  expect(copied.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});

test('the manifests run the image that the Dockerfile says how to build', () => {
  expect(/image: (\S+)/.exec(deployed('kubernetes.yaml'))[1]).toBe(
    / -t (\S+)/.exec(deployed('Dockerfile'))[1],
  );
});

test("the Docker image's command serves the flight desk with the deployed configuration", async () => {
  const [, command] = /^CMD (.*)$/m.exec(deployed('Dockerfile'));
  const cwd = tempFolder();
  for (const [name, target] of [
    ['dist', 'dist'],
    ['agent', 'examples/flight-desk'],
    ['tasuki.yaml', 'deploy/tasuki.yaml'],
  ])
    symlinkSync(join(ROOT, target), join(cwd, name));
  const env = {
    HOST: '127.0.0.1',
    GRPC_PORT: '0',
    PUBLIC_URL: 'http://flight-desk',
    GRPC_ADDRESS: 'flight-desk:4101',
    DATABASE_URL: await STORES.at(-1).create(),
    CLIENT_TOKEN: TOKENS.alice,
    METRICS_TOKEN: TOKENS.bob,
    WEBHOOK_KEY: 'k'.repeat(32),
  };
  const [, url] = await launch(process.execPath, [...JSON.parse(command).slice(1), '--port', '0'], {
    cwd,
    env,
  }).printed(/listening at (\S+)\n/);
  expect((await http(`${url}/readyz`)).status).toBe(200);
  const { authorization, path } = parse(deployed('pod-monitor.yaml')).spec.podMetricsEndpoints[0];
  const scrape = async (token) =>
    (await fetch(url + path, { headers: { authorization: `Bearer ${token}` } })).status;
  expect([await scrape(env[authorization.credentials.key]), await scrape(env.CLIENT_TOKEN)]).toEqual([
    200, 403,
  ]);
  expect(
    (await rest({ url }, '/message:send', { body: { message: userMessage('Book') } })).json.task.status.state,
  ).toBe('TASK_STATE_INPUT_REQUIRED');
});

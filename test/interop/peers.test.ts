import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { launch } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { EXPECTED, playScenarios } from './scenarios.ts';
import { scriptedAgent } from './scripted-agent.ts';

const peer = (role, ...args) =>
  launch(process.execPath, [join(import.meta.dirname, 'peers/js', `${role}.js`), ...args]);

describe.each(['JSONRPC', 'HTTP+JSON'])('@a2a-js/sdk 1.3 over %s', (binding) => {
  test('its client talks to our server', async () => {
    const { url } = await start(scriptedAgent);
    const { stdout, stderr } = await peer('client', JSON.stringify({ url, binding, token: TOKENS.alice }))
      .ended;
    expect(JSON.parse(stdout || '{}'), stderr).toEqual(EXPECTED);
  });

  test('our client talks to its server', async () => {
    const [, url] = await peer('server').printed(/listening at (\S+)\n/);
    expect(await playScenarios(await connect(url, { bindings: [binding] }))).toEqual(EXPECTED);
  });
});

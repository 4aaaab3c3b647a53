import { expect, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { stateOf, userMessage } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { tasukiServe } from '../support/processes.ts';
import { STORES } from '../support/stores.ts';

const [PIECES, PIECE_BYTES] = [300, 512 * 1024];

const AGENT = `export default { name: 'Big', description: 'Writes much.', version: '1', async run(task) {
  for (let count = 0; count < ${PIECES}; count++)
    await task.artifact({ parts: [{ text: Buffer.alloc(${PIECE_BYTES}, 'x').toString() }] });
} };`;

test.for(STORES)(
  'a server on $name sends a task that is larger than its heap',
  { timeout: 120_000 },
  async ({ create }) => {
    const config = JSON.stringify({ store: await create(), auth: 'none' });
    const cwd = tempFolder({ 'agent.mjs': AGENT, 'tasuki.json': config });
    const env = { NODE_OPTIONS: '--max-old-space-size=128' };
    const { url } = await tasukiServe(['agent.mjs', '--config', 'tasuki.json'], { cwd, env });
    const response = await fetch(`${url}/a2a/rest/message:send`, {
      method: 'POST',
      headers: { 'a2a-version': '1.0', 'content-type': 'application/json' },
      body: JSON.stringify({ message: userMessage('go') }),
    });
    const { task } = await response.json();
    expect(stateOf(task)).toBe('COMPLETED');
    expect(task.artifacts.map((artifact) => textOf(artifact).length)).toEqual(
      Array(PIECES).fill(PIECE_BYTES),
    );
  },
);

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, tempFolder } from '../support/folders.ts';
import { launch } from '../support/processes.ts';

test('the demo books a flight, stays up, and prints a command that works', async () => {
  const cwd = tempFolder();
  const demo = launch(join(ROOT, 'node_modules/.bin/jiti'), [join(ROOT, 'examples/flight-desk/demo.ts')], {
    cwd,
    env: { PORT: '0' },
  });
  const [, args] = await demo.printed(/npx tasuki (.*)\n/);
  expect(demo.output.stdout).toMatch(/From where to where\?[\s\S]*Booking TK114[\s\S]*TASK_STATE_COMPLETED/);
  const pasted = launch('sh', ['-c', `"$0" "$1" ${args}`, process.execPath, join(ROOT, 'dist/cli/main.js')], {
    cwd,
  });
  expect(await pasted.ended).toMatchObject({ code: 0, stdout: 'From where to where?\n' });
  expect((await demo.kill('SIGINT')).code).toBe(0);
});

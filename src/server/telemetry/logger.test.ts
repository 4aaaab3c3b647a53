import { expect, test } from 'vitest';
import { ROOT } from '../../../test/support/folders.ts';
import { launch } from '../../../test/support/processes.ts';

function logThen(ending, redirection = '') {
  const script = `import { createLogger } from './dist/server/telemetry/logger.js';
    const log = createLogger('info');
    for (let index = 0; index < 500; index++) log.info({ index }, 'a line');
    ${ending}`;
  const command = `exec "$0" --input-type=module ${redirection}`;
  return launch('sh', ['-c', command, process.execPath], { cwd: ROOT, input: script }).ended;
}

test.each(['', 'process.exit()', 'throw new Error()'])(
  'no line is lost at the ending "%s"',
  async (ending) => {
    const { stderr } = await logThen(ending);
    expect(new Set(stderr.match(/"index":\d+/g)).size).toBe(500);
  },
);

test('a log that cannot be written neither ends the process nor keeps it from ending', async () => {
  const ended = await logThen("setTimeout(() => console.log('alive'), 300)", '2</dev/null');
  expect(ended).toMatchObject({ code: 0, stdout: 'alive\n' });
});

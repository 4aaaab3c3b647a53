import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, tempFolder } from '../support/folders.ts';
import { launch, tasuki } from '../support/processes.ts';

test.each(['ai', 'langgraph', 'openai-agents'])(
  'the %s template installs, type-checks and passes its test',
  { timeout: 300_000 },
  async (template) => {
    const cwd = tempFolder();
    expect((await tasuki(['init', '--template', template], { cwd })).code).toBe(0);
    const inProject = (command, ...args) => launch(command, args, { cwd }).ended;
    const install = [
      'install',
      '--prefer-offline',
      '--no-audit',
      '--ignore-scripts',
      '--script-shell',
      'true',
    ];
    expect(await inProject('npm', ...install)).toMatchObject({ code: 0 });
    expect(await inProject(join(ROOT, 'node_modules/.bin/tsc'))).toMatchObject({ stdout: '', code: 0 });
    expect(await inProject('npm', 'test')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('pass 1'),
    });
  },
);

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, tempFolder } from '../support/folders.ts';
import { launch } from '../support/processes.ts';

const RUNTIMES = Object.entries({ Node: process.execPath, Bun: process.env.BUN }).filter(([, path]) => path);

test.each(RUNTIMES)('on %s, the built package stores a task, pushes it and closes', async (_name, path) => {
  const store = join(tempFolder(), 'tasks.db');
  const { stdout, stderr, code } = await launch(path, ['test/package/tour.js', store], { cwd: ROOT }).ended;
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout)).toEqual(['tea large', 'ours', 1]);
});

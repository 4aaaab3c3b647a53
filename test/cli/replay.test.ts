import { copyFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadAgent } from '../../src/server/agents/load-agent.ts';
import { openStore } from '../../src/store/open-store.ts';
import { callsOn, INTERFACES } from '../support/calls.ts';
import { ROOT, tempFolder } from '../support/folders.ts';
import { tasuki } from '../support/processes.ts';
import { start } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

/** An agent's file. Each step that runs leaves a file beside it, and under the command it keeps a timer open. */
function shopFile({ name = 'Shop', version = '1', charge = 'charge' } = {}) {
  const folder = tempFolder();
  const file = join(folder, 'agent.mjs');
  writeFileSync(
    file,
    `import { writeFileSync } from 'node:fs';
    const work = () => writeFileSync(${JSON.stringify(join(folder, 'ran'))}, '');
    if (process.argv[2] === 'replay') setInterval(() => {}, 1000);
    export default { name: '${name}', description: 'Sells.', version: '${version}', async run(task) {
      if (task.text === 'buy') await task.step('${charge}', work);
      if (task.text !== 'nothing') await task.ask('ship', 'Ship it?');
      await task.step('ship', work);
    } };`,
  );
  return { file, hasRun: () => existsSync(join(folder, 'ran')) };
}

describe.each(STORES)('on $name', ({ create }) => {
  test('names the tasks that new code does not fit, runs no step and writes nothing', async () => {
    const store = await create();
    const server = await start(await loadAgent(shopFile().file), { store });
    const calls = await callsOn(server, INTERFACES[0]);
    const [bought] = await Promise.all(['buy', 'look', 'nothing'].map((text) => calls.task(text)));
    const stored = async () => {
      const opened = await openStore(store);
      return Promise.all([opened.head(bought.id), opened.memos(bought.id)]).finally(() => opened.close());
    };
    const before = await stored();
    const shops = [
      { version: '2' },
      { version: '2', charge: 'debit' },
      { charge: 'debit' },
      { name: 'Store' },
    ].map(shopFile);
    const [fits, held, warned, renamed] = await Promise.all(
      shops.map(({ file }, index) =>
        tasuki(['replay', file, '--store', store, ...(index === 2 ? ['-o', 'json'] : [])]),
      ),
    );

    expect(fits).toMatchObject({ code: 0, stdout: 'The code fits 2 of 2 unfinished tasks\n', stderr: '' });
    expect(held.code).toBe(1);
    expect(held.stdout).toMatch(new RegExp(`${bought.id}.*step\\("charge"\\).*on hold.*fits 1 of 2`, 's'));
    expect(JSON.parse(warned.stdout)).toMatchObject({
      replayed: 2,
      divergences: [{ taskId: bought.id, action: 'warn', lastVersion: '1' }],
    });
    expect(renamed).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Not replayed: 2 of the agent "Shop"'),
    });
    expect(await tasuki(['replay', shops[3].file, '--store', store, '--ignore-other-agents'])).toMatchObject({
      code: 0,
      stderr: '',
    });
    expect(shops.filter(({ hasRun }) => hasRun())).toEqual([]);
    expect(await stored()).toEqual(before);
  });

  test('says so if there is no store', async () => {
    const { code, stderr } = await tasuki(['replay', shopFile().file, '--store', await create()]);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/no (Tasuki )?store/)]);
  });
});

test('says which tasks it could not check: those in a group, and those with no record of a retired patch', async () => {
  const cwd = tempFolder();
  const store = join(cwd, 'tasks.db');
  const write = (version, { inCents, retired = [] }) => {
    writeFileSync(
      join(cwd, `${version}.mjs`),
      `export default { name: 'Shop', description: 'Sells.', version: '${version}', retiredPatches: ${JSON.stringify(retired)},
        async run(task) {
          const inCents = ${inCents};
          await task.step('quote', () => (inCents ? 100 : 1));
          await (task.text === 'grouped' ? task.group('order', () => task.ask('pay', 'Pay?')) : task.ask('pay', 'Pay?'));
        } };`,
    );
    return join(cwd, `${version}.mjs`);
  };
  async function begin(file, ...texts) {
    const server = await start(await loadAgent(file), { store });
    const calls = await callsOn(server, INTERFACES[0]);
    return Promise.all(texts.map((text) => calls.task(text))).finally(server.close);
  }
  const [old] = await begin(write(1, { inCents: false }), 'plain');
  const [, grouped] = await begin(write(2, { inCents: "await task.patched('cents')" }), 'plain', 'grouped');
  const command = ['replay', write(3, { inCents: true, retired: ['cents'] }), '--store', store];
  const [text, json] = await Promise.all([tasuki(command), tasuki([...command, '-o', 'json'])]);

  expect(text).toMatchObject({ code: 0, stdout: 'The code fits 3 of 3 unfinished tasks\n' });
  expect(text.stderr).toMatch(/Not fully checked: 1 of the agent "Shop".*patch "cents".*version \("1"\)/);
  expect(
    Object.fromEntries(JSON.parse(json.stdout).unchecked.map(({ taskId, reason }) => [taskId, reason])),
  ).toEqual({
    [old.id]: expect.stringContaining('retired patch "cents"'),
    [grouped.id]: 'The calls inside an unfinished group were not replayed',
  });
});

test('neither replay nor backup migrates a store of an earlier format', async () => {
  const [original, store] = [join(ROOT, 'test/fixtures/format-2.db'), join(tempFolder(), 'old.db')];
  copyFileSync(original, store);
  const replay = await tasuki(['replay', join(ROOT, 'test/fixtures/agent.js'), '--store', store]);
  expect(replay).toMatchObject({ code: 0, stdout: expect.stringMatching(/fits ([1-9]) of \1 /) });
  expect((await tasuki(['store', 'backup', `${store}.copy`, '--store', store])).code).toBe(0);
  expect(readFileSync(store).equals(readFileSync(original))).toBe(true);
});

/** What only A2A 1.1 can put into a task. */
import { expect, onTestFinished } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { openLocalConsole } from '../../src/console/local/local-console.ts';
import { start, TOKENS } from '../support/servers.ts';
import { goTo, openPage, say, signIn, test, textIn, textsIn } from './browser.ts';
import { ask } from './callers.ts';

const IN_PREVIEW = { bearer: TOKENS.alice, versions: ['1.1'] };

async function run(task) {
  await task.artifact({ artifactId: 'notes', name: 'Notes', parts: [{ text: 'Listening' }] });
  for (let count = 0; count < 3; count++) await task.receive('next');
  const answers = await Promise.all([task.ask('dish', 'Dish?'), task.ask('drink', 'Drink?')]);
  return answers.map(({ text }) => text).join(' and ');
}

const PAGES = {
  "the server's own page": (server) => signIn(server, TOKENS.alice),
  async 'tasuki console in 1.1'({ url }) {
    const { link, close } = await openLocalConsole(url, IN_PREVIEW, 0);
    onTestFinished(close);
    return openPage(link);
  },
};

test.each(Object.keys(PAGES))(
  "%s tells a caller's artifact from the agent's, and asks each question",
  async (name) => {
    const server = await start(run, { versions: ['1.1', '1.0'] });
    const page = await PAGES[name](server);
    const log = page.getByRole('log');
    await say(page, 'listen');
    await textIn(log).toContain('Listening');

    const alice = await connect(server.url, IN_PREVIEW);
    const [{ id: taskId }] = (await alice.listTasks()).tasks;
    const live = alice.live({ taskId });
    await live.send('first');
    await live.sendChunk(
      { artifactId: 'notes', name: 'Notes', parts: [{ text: '**my ' }] },
      { lastChunk: false },
    );
    await live.sendChunk({ artifactId: 'notes', parts: [{ text: 'words**' }] }, { lastChunk: true });
    live.close();
    await textIn(log).toContain('Dish?');
    await say(page, 'fish');
    await textIn(log).toContain('Drink?');
    await say(page, 'tea');

    const shown = [
      'listen',
      'Listening',
      'first',
      '**my words**',
      'Dish?',
      'fish',
      'Drink?',
      'tea',
      'fish and tea',
    ];
    await textsIn(log.locator('.parts')).toEqual(shown);
    await textsIn(log.locator('.artifact:has(.tag) .parts')).toEqual(['**my words**']);
    await goTo(page, 'Timeline');
    await textIn(page.locator('.timeline')).toMatch(/Notes.*Notes\s+from the caller · 2 chunks/s);
    await textsIn(page.locator('.artifact .parts')).toEqual(['Listening', '**my words**', 'fish and tea']);

    const { events } = await ask(server, `task-log?id=${taskId}`, TOKENS.alice);
    expect(new Set(events.flatMap(Object.keys))).toEqual(
      new Set(['task', 'statusUpdate', 'artifactUpdate', 'message']),
    );
  },
);

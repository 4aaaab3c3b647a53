import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Call } from '../../../src/agent/journal/call.ts';
import { Journal } from '../../../src/agent/journal/journal.ts';
import { Output } from '../../../src/agent/run/output.ts';
import { connect } from '../../../src/client/index.ts';
import { textOf } from '../../../src/index.ts';
import { isInterrupted, isTerminal } from '../../../src/protocol/task-state.ts';
import { openStore } from '../../../src/store/open-store.ts';
import { callsOn, INTERFACES, stateOf } from '../../support/calls.ts';
import { start, TOKENS } from '../../support/servers.ts';
import { STORES } from '../../support/stores.ts';
import { programs } from './programs.ts';
import { Subject } from './subject.ts';

const PROGRAMS = Number(process.env.PROGRAMS ?? 40);
const AT_ONCE = 10;

/** Cuts turns off at their planned commits, and tells the model what has been committed. */
function crashing(store, subjects, cutOff) {
  async function append(write) {
    const subject = write.writeId && subjects.get(write.taskId);
    if (!subject) return store.append(write);
    const commit = subject.commits++;
    const crash = subject.crashes.find(({ at }) => at === commit);
    const outcomes = JSON.parse(JSON.stringify(write.memos ?? [])).flatMap(
      ([, entry]) => entry.outcome ?? [],
    );
    const result = crash?.commits === false ? undefined : await store.append(write);
    if (result?.outcome === 'committed')
      for (const { value, error } of outcomes) subject.recorded.add((value ?? error?.fields)?.path);
    if (!crash) return result;
    subject.crashed++;
    cutOff(write.taskId);
    await store.renew([write], 0);
    return { outcome: 'refused' };
  }
  return { ...store, append };
}

/** Plays the caller and the application until the task ends. Everything is sent twice. */
async function attend(subject, server, calls, taskId, isOver) {
  const refusal = (error) =>
    subject.check(error.reason === 'UNSUPPORTED_OPERATION', 'no other error', error.message);
  for (let round = 0; !isOver(); round++) {
    await sleep(5 + subject.random(25));
    const { status } = await calls.get(taskId, { historyLength: 0 });
    if (isTerminal(status.state)) return;
    const path = textOf(status.message);
    if (isInterrupted(status.state)) {
      const answer = () =>
        calls
          .begin(path, { taskId, metadata: { inReplyTo: status.message.messageId } })
          .then(() => 1, refusal);
      const accepted = (await Promise.all([answer(), answer()])).filter(Boolean).length;
      subject.check(accepted < 2, 'answered once', path);
      if (accepted) subject.answered.add(path);
    } else if (subject.random(6) === 0) await calls.begin(`steer ${round}`, { taskId }).catch(refusal);
    const [name, value] = [subject.random(3) ? 'a' : 'b', `event ${round}`];
    if (subject.random(2) === 0)
      await Promise.all([1, 2].map(() => server.notify(taskId, name, value, { key: value }).catch(refusal)));
  }
}

function checkEnd(subject, task) {
  subject.check(stateOf(task) === 'COMPLETED', 'completes', `it is ${stateOf(task)}`);
  const texts = (task.artifacts ?? []).map(textOf);
  for (const [path, text] of subject.artifacts) {
    const found = texts.filter((other) => other.split(/[ ;]/)[0] === path);
    subject.check(
      found.length === 1 && found[0] === text,
      'one artifact',
      `${path} has ${JSON.stringify(found)}, not ${text}`,
    );
  }
}

/** Gives the violations, and how much happened. With `stopAt`, it ends at the first violation that matches. */
async function explore(location, { warmAfterWaits, count = PROGRAMS, stopAt = undefined }) {
  const other = await start(async (task) => {
    const [action, path] = task.text.split(' ');
    return action === 'ask' ? (await task.ask('which', path)).text : task.sleep('work', 5).then(() => path);
  });
  const supplier = await connect(other.url, { bearer: TOKENS.bob });
  const subjects = fc.sample(programs, count).map((program, index) => new Subject(index, program, supplier));
  const byTask = new Map();
  const run = (task) => {
    const subject = subjects[Number(task.text)];
    byTask.set(task.id, subject);
    return subject.run(task);
  };
  const store = crashing(await openStore(location), byTask, (taskId) =>
    server.services.runtime.cutOff(taskId),
  );
  const server = await start({ resumable: true, run }, { leaseMs: 500 }, { store, warmAfterWaits });
  const calls = await callsOn(server, INTERFACES[0]);
  const violations = () => subjects.flatMap((subject) => subject.violations);
  const isStopped = () => stopAt !== undefined && violations().some((violation) => stopAt.test(violation));

  const queue = [...subjects];
  const work = async () => {
    for (let subject = queue.shift(); subject && !isStopped(); subject = queue.shift()) {
      const { id } = await calls.begin(`${subject.index}`);
      const deadline = performance.now() + 60_000;
      await attend(subject, server, calls, id, () => isStopped() || performance.now() > deadline);
      if (!isStopped()) checkEnd(subject, await calls.get(id));
      // The limit of a delegation is not that of its question.
      for (const path of subject.answered)
        subject.check(
          !subject.timedOut(path) || subject.delegations.has(path),
          'answer reaches its question',
          path,
        );
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return { violations: violations(), subjects, supplier, logs: server.logs };
}

describe.each(STORES)('random agents on $name', ({ create }) => {
  test.each([
    ['cold', Number.POSITIVE_INFINITY],
    ['warm', 0],
  ])(
    'keep every rule of the journal through crashes, with %s runs',
    { timeout: 600_000 },
    async (_how, warmAfterWaits) => {
      const { violations, subjects, supplier, logs } = await explore(await create(), { warmAfterWaits });
      expect(violations).toEqual([]);
      expect(logs.filter(({ level, divergence }) => divergence || level === 'error')).toEqual([]);
      expect(subjects.filter(({ crashed }) => crashed > 0).length).toBeGreaterThan(PROGRAMS / 4);

      // Each delegation began one task at most, and none is left running.
      const listAll = async (pageToken) => {
        const page = await supplier.listTasks({ pageSize: 100, pageToken });
        return [...page.tasks, ...(page.nextPageToken ? await listAll(page.nextPageToken) : [])];
      };
      await expect
        .poll(async () => (await listAll()).filter(({ status }) => !isTerminal(status.state)), {
          interval: 200,
        })
        .toEqual([]);
      const openings = (await listAll()).map(({ history }) => textOf(history[0]));
      expect(openings).toEqual([...new Set(openings)]);
    },
  );
});

function without(object, method, replacement) {
  const spy = vi.spyOn(object, method).mockImplementation(replacement);
  onTestFinished(() => spy.mockRestore());
}

test.each([
  [
    'a call is paired with a record of its own branch',
    /^own result/,
    () =>
      without(Call.prototype, 'findRecord', function () {
        return this.context.scope.unclaimed(this.stem)[0];
      }),
  ],
  [
    'a call belongs to its enclosing call',
    /^(own result|one key|once)/,
    () => without(Journal.prototype, 'within', async (_call, code) => code()),
  ],
  [
    'an outcome is committed before the code gets it',
    /^seen again/,
    () => without(Output.prototype, 'commit', async () => true),
  ],
  [
    'errors are recorded',
    /^seen again/,
    () => {
      const { save } = Output.prototype;
      without(Output.prototype, 'save', function (record) {
        const { outcome, order, ...begun } = record.entry;
        save.call(this, { ...record, entry: outcome?.error ? begun : { ...record.entry } });
      });
    },
  ],
  [
    'outcomes are delivered in their first order',
    /^seen again.* gave "?\d/,
    () => {
      const { save } = Output.prototype;
      without(Output.prototype, 'save', function (record) {
        const { order } = record.entry;
        save.call(this, { ...record, entry: { ...record.entry, order: order === undefined ? order : 0 } });
      });
    },
  ],
])(
  'the model catches a journal without the rule that %s',
  { timeout: 600_000 },
  async (_rule, stopAt, takeOut) => {
    takeOut();
    const { violations } = await explore(':memory:', {
      warmAfterWaits: Number.POSITIVE_INFINITY,
      count: 400,
      stopAt,
    });
    expect(violations).toContainEqual(expect.stringMatching(stopAt));
  },
);

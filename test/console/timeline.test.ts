import { expect, test } from 'vitest';
import { spansOf } from '../../src/console/page/tasks/spans.ts';
import { timeScale } from '../../src/console/page/tasks/time-scale.ts';

const status = (state, at) => ({
  event: {
    statusUpdate: { status: { state: `TASK_STATE_${state}`, timestamp: new Date(at).toISOString() } },
  },
});
const chunk = (artifactId) => ({ event: { artifactUpdate: { artifact: { artifactId, parts: [] } } } });
const rows = (spans) =>
  spans.map(({ name, from, to, inexact }) => [name, from, to, ...(inexact ? ['by'] : [])]);

test('work is placed by its own record, or else by the status that follows it', () => {
  const events = [
    status('WORKING', 100),
    chunk('timed'),
    chunk('cut off'),
    chunk('bare'),
    status('COMPLETED', 900),
  ];
  const timings = [
    { kind: 'step', name: 'old' },
    { kind: 'step', name: 'pay', from: 110, to: 200 },
    { kind: 'artifact', artifactId: 'timed', from: 300, to: 400 },
    { kind: 'artifact', artifactId: 'cut off', from: 500 },
  ];
  expect(rows(spansOf(events, { timings }, 5000))).toEqual([
    ['working', 100, 900],
    ['pay', 110, 200],
    ['timed', 300, 400],
    ['cut off', 500, 900],
    ['bare', 900, 900, 'by'],
    ['completed', 900, 900],
    ['old', undefined, undefined],
  ]);
});

test('states of the same millisecond keep their order', () => {
  const events = [status('WORKING', 100), status('INPUT_REQUIRED', 100), status('WORKING', 100)];
  expect(rows(spansOf(events, undefined, 300))).toEqual([
    ['working', 100, 100],
    ['input required', 100, 100],
    ['working', 100, 300],
  ]);
});

test('a crash lasts from the last sign of life to the resume, and ends the attempt that it cut off', () => {
  const timings = [
    { kind: 'step', name: 'pay', from: 110, isCutOff: true },
    { kind: 'step', name: 'pay', from: 905, to: 950 },
    { kind: 'step', name: 'other', from: 120, to: 350 },
  ];
  const interruptions = [{ renewedAt: 300, foundAt: 900 }];
  expect(rows(spansOf([status('WORKING', 100)], { timings, interruptions }, 1000))).toEqual([
    ['working', 100, 1000],
    ['pay', 110, 350],
    ['other', 120, 350],
    ['crash', 350, 900],
    ['resumed', 900, 900],
    ['pay', 905, 950],
  ]);
});

test('a sleep is shortened only where no work goes on beside it', () => {
  const timings = [
    { kind: 'sleep', name: 'limit', from: 1000, to: 9000 },
    { kind: 'step', name: 'pay', from: 1000, to: 2000 },
  ];
  const { longWaits } = timeScale(spansOf([status('WORKING', 1000)], { timings }, 9000), true);
  expect(longWaits).toEqual([{ from: 2000, to: 9000 }]);
});

test('a long wait is shortened, and the axis still tells the true time', () => {
  const events = [status('WORKING', 1000), status('INPUT_REQUIRED', 1500), status('WORKING', 60_500)];
  const spans = spansOf(events, undefined, 61_000);
  const [short, full] = [timeScale(spans, true), timeScale(spans, false)];
  expect([1000, 1500, 60_500, 61_000].map(short.place)).toEqual([0, 5 / 12, 7 / 12, 1]);
  expect([0, 0.5, 0.75, 1].map(short.timeAt)).toEqual([1000, 31_000, 60_700, 61_000]);
  expect(full.place(16_000)).toBe(0.25);
});

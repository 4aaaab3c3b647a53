import { expect, test } from 'vitest';
import { readResult } from './read-result.ts';
import { TASK_STATES } from './task-state.ts';

const statusRead = (status) => readResult('GetTask', { id: 't', status }).status;

test.each([
  ['2026-02-03T09:00:00-07:00', '2026-02-03T16:00:00.000Z'],
  ['2026-02-03T16:00:00.123456789Z', '2026-02-03T16:00:00.123Z'],
])('the timestamp %s becomes %s', (timestamp, expected) => {
  expect(statusRead({ timestamp }).timestamp).toBe(expected);
});

test.each(['2026-02-03T16:00:00', 'tomorrow'])('%s is no timestamp', (timestamp) => {
  expect(() => statusRead({ timestamp })).toThrow('status.timestamp: expected a timestamp');
});

test('a state is read by name or number, and an unknown number is kept', () => {
  for (const [number, name] of TASK_STATES.entries()) {
    expect([statusRead({ state: number }).state, statusRead({ state: name }).state]).toEqual([name, name]);
  }
  expect(statusRead({ state: 42 }).state).toBe(42);
});

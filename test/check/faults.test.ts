import { expect, test } from 'vitest';
import { CHECKS } from '../../src/check/catalogue.ts';
import { ACCESS_FAULTS } from './faults/access.ts';
import { CARD_FAULTS } from './faults/cards.ts';
import { ERROR_FAULTS } from './faults/errors.ts';
import { PREVIEW_FAULTS } from './faults/preview.ts';
import { TASK_FAULTS } from './faults/tasks.ts';
import { UPDATE_FAULTS } from './faults/updates.ts';
import { faultyProxy } from './proxy.ts';
import { goodServer, resultsOf } from './subjects.ts';

/**
 * A fault for each check, as `faultyProxy` takes it, or a function of the good server that makes one. It may also have:
 * `agent` and `server` for the good server, `options` for the run, and `healthy` and `control` for the run without it.
 */
const FAULTS = {
  ...ACCESS_FAULTS,
  ...CARD_FAULTS,
  ...ERROR_FAULTS,
  ...TASK_FAULTS,
  ...UPDATE_FAULTS,
  ...PREVIEW_FAULTS,
};

test('each check has a fault, and an id of its own', () => {
  expect(Object.keys(FAULTS).sort()).toEqual(CHECKS.map(({ id }) => id).sort());
});

test.each(CHECKS)('$id finds its fault, and none without it', async ({ id, advisory }) => {
  const upstream = await goodServer(FAULTS[id].agent, FAULTS[id].server);
  const fault = typeof FAULTS[id] === 'function' ? await FAULTS[id](upstream) : FAULTS[id];
  const through = async (given, options) =>
    (await resultsOf((await faultyProxy(upstream, given)).url, { ...options, only: [id] }))[id];

  const found = await through(fault, fault.options);
  expect(found.verdict, found.detail).toBe(advisory ? 'warn' : 'fail');
  expect(found.evidence[0]).toEqual({
    request: expect.stringMatching(/\S/),
    response: expect.stringMatching(/\S/),
  });

  const control = await through(
    { via: fault.via, ...fault.healthy },
    { ...fault.options, waitMs: undefined },
  );
  expect(control.verdict, control.detail).toBe(fault.control ?? 'pass');
});

/** Random agents, as trees of every call on the task handle. Few names are used, so most calls have namesakes. */
import fc from 'fast-check';

const name = fc.constantFrom('a', 'a', 'b');
const ms = fc.nat(12);
const timeout = fc.option(fc.integer({ min: 1, max: 40 }), { nil: undefined, freq: 2 });
const node = (type, fields = {}) => fc.record({ type: fc.constant(type), name, ...fields });
const rarely = fc.nat(4).map((number) => number === 0);

/** A step cannot wait. In a race, a delay outside the journal would rightly change the winner. */
function program(depth, { inStep = false, inRace = false } = {}) {
  const calls = [
    node('step', { ms, fails: rarely }),
    node('step', { ms, fails: rarely }),
    node('stream', { ms, chunks: fc.nat(3), fails: rarely }),
    node('artifact'),
    node('inbox'),
  ];
  if (!inStep) {
    calls.push(
      node('ask', { timeout }),
      node('ask', { timeout }),
      node('authorize', { timeout }),
      node('sleep', { ms }),
      node('waitFor', { timeout }),
      node('receive', { timeout: fc.integer({ min: 1, max: 40 }) }),
      node('delegate', {
        asks: fc.boolean(),
        answersItself: rarely,
        timeout: fc.constantFrom(undefined, undefined, 60),
      }),
      node('callbackUrl'),
      node('patched'),
    );
  }
  const leaf = fc.oneof(...calls);
  if (depth === 0) return leaf;
  const inner = (flags = {}) => program(depth - 1, { inStep, inRace, ...flags });
  const several = (item) => fc.array(item, { minLength: 2, maxLength: 3 });
  const body = inner();
  return fc.oneof(
    leaf,
    node('sequence', { items: several(body) }),
    node('loop', { times: fc.integer({ min: 2, max: 3 }), body }),
    node('all', { items: several(body), delays: fc.constant(!inRace) }),
    node('map', { times: fc.integer({ min: 2, max: 3 }), body, delays: fc.constant(!inRace) }),
    node('race', { items: several(inner({ inRace: true })) }),
    node('try', { body, fallback: leaf }),
    node('step', { ms, fails: rarely, retried: fc.boolean(), body: inner({ inStep: true }) }),
    node('stream', { ms, chunks: fc.nat(3), fails: rarely, body }),
  );
}

export const programs = fc.record({
  root: node('sequence', {
    items: fc.array(node('try', { body: program(3), fallback: program(0) }), { minLength: 2, maxLength: 4 }),
  }),
  /** Which of the task's commits are cut, and whether each gets through first. */
  crashes: fc.array(fc.record({ at: fc.nat(25), commits: fc.boolean() }), { maxLength: 3 }),
  seed: fc.nat(),
});

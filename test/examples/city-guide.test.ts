import { connect, textOf } from 'tasuki/client';
import { expect, test } from 'vitest';
import { runExample, tokenIn } from './run-example.ts';

test('the city guide stops its first answer when it is corrected', { timeout: 60_000 }, async () => {
  const demo = runExample('city-guide/demo.ts');
  const [, url, id] = await demo.printed(/task get (\S+) (\S+) --timeline/);
  expect(demo.output.stdout).toMatch(
    /Agent: Kyoto is a city of temples\.\nYou: {3}Sorry, I meant Osaka\nAgent: Osaka is .* after dark\.\n\n.*COMPLETED/,
  );

  const guide = await connect(url, { bearer: tokenIn(demo.cwd), versions: ['1.1'] });
  const { artifacts, timeline } = await guide.getTask(id);
  const [first, second] = artifacts;
  const correction = timeline.findLast(({ message }) => message);
  expect([artifacts.length, textOf(first).includes('Gion'), demo.output.stderr]).toEqual([2, false, '']);
  const order = [first.startGeneration, correction.generation, first.endGeneration, second.startGeneration];
  expect(order).toEqual(order.toSorted((a, b) => a - b));
});

import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { connect, textOf } from 'tasuki/client';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openShop } from '../../examples/repair-shop/shop.ts';
import { overHttp } from '../mcp/clients.ts';
import { collect, gate, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { example, runExample } from './run-example.ts';

// Each start of the mechanic is two processes that compile their own TypeScript.
vi.setConfig({ testTimeout: 90_000 });

const REPAIRED = 'You can collect AB 123. We replaced the ignition coil, for 80 euros.';

/** A part is on its way from `ordered` until the test opens `arrival`. */
async function startShop() {
  const [orders, ordered, arrival, heard] = [[], gate(), gate(), []];
  const shop = await openShop(tempFolder(), (part) => {
    orders.push(part);
    ordered.open();
    return arrival.opened;
  });
  onTestFinished(shop.close);
  const customer = await connect(shop.urls.manager, { bearer: shop.tokens.customer });
  const gateway = await connect(shop.urls.supplier, { bearer: shop.tokens.mechanic });
  let taskId: string | undefined;
  async function say(text) {
    const events = customer.stream(text, { taskId });
    heard.push(...(await collect(events)));
    taskId = events.task.id;
    return textOf(events.task.artifacts?.[0] ?? events.task.status.message);
  }
  async function bringCar() {
    expect(await say('My car rattles')).toBe('What is the number plate?');
    expect(await say('AB 123')).toBe('A new ignition coil is 80 euros. Shall we order it?');
  }
  const supplierTasks = async () => (await gateway.listTasks()).tasks.map(stateOf);
  return { ...shop, orders, ordered, arrival, heard, customer, say, bringCar, supplierTasks };
}

async function innerToolNames() {
  const tools = new Client({ name: 'test', version: '1' });
  onTestFinished(() => tools.close());
  const args = ['--import', 'jiti/register', 'tools.ts'];
  await tools.connect(
    new StdioClientTransport({ command: process.execPath, args, cwd: example('repair-shop') }),
  );
  return (await tools.listTools()).tools.map(({ name }) => name);
}

test('the mechanic is killed while the part is on its way, and the part is ordered once', async () => {
  const shop = await startShop();
  await shop.bringCar();
  const outcome = shop.say('Yes');
  await shop.ordered.opened;

  expect(await shop.killMechanic()).toEqual([null, 'SIGKILL']);
  shop.arrival.open();
  await expect.poll(shop.supplierTasks).toEqual(['COMPLETED']);
  await shop.restartMechanic();

  expect(await outcome).toBe(REPAIRED);
  expect(shop.orders).toEqual(['ignition coil']);
  expect(await shop.supplierTasks()).toEqual(['COMPLETED']);
});

test('the customer sees nothing of the tools, and cannot call those who have them', async () => {
  const shop = await startShop();
  shop.arrival.open();
  await shop.bringCar();
  expect(await shop.say('Yes')).toBe(REPAIRED);

  const { customer, urls, tokens } = shop;
  const seen = JSON.stringify([
    customer.card,
    shop.heard,
    await customer.listTasks({ includeArtifacts: true }),
    await (await overHttp({ url: urls.manager }, { token: tokens.customer })).tools(),
  ]);
  const names = await innerToolNames();
  expect(names).toEqual(['scan_vehicle', 'read_manual']);
  expect(seen).toContain(REPAIRED);
  for (const inner of [...names, 'P0302', 'Looking at the car', urls.mechanic, urls.supplier])
    expect(seen).not.toContain(inner);

  for (const url of [urls.mechanic, urls.supplier]) {
    const inner = await connect(url, { bearer: tokens.customer });
    await expect(inner.listTasks()).rejects.toMatchObject({ reason: 'UNAUTHENTICATED' });
  }
});

test('a refused price orders nothing', async () => {
  const shop = await startShop();
  await shop.bringCar();
  expect(await shop.say('No')).toContain('still needs a new ignition coil');
  expect(shop.orders).toEqual([]);
});

test('a car with no fault needs no supplier', async () => {
  const shop = await startShop();
  await shop.say('It is too quiet');
  expect(await shop.say('AB 123')).toContain('We found nothing wrong');
  expect(await shop.supplierTasks()).toEqual([]);
});

test("the customer's cancel reaches the supplier, by way of a mechanic who was killed meanwhile", async () => {
  const shop = await startShop();
  await shop.bringCar();
  await shop.killMechanic();
  await shop.restartMechanic();
  await shop.customer.cancelTask(shop.heard[0].task.id);
  await expect.poll(shop.supplierTasks).toEqual(['CANCELED']);
});

test('the demo repairs a car across a kill, and ends', async () => {
  const { code, stdout } = await runExample('repair-shop/demo.ts').ended;
  expect(stdout).toContain(`started again\nShop: ${REPAIRED}\n\nParts ordered: ignition coil\n`);
  expect(code).toBe(0);
});

/** Plays the customer, and kills the mechanic while the part is on its way. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect, textOf } from 'tasuki/client';
import { openShop } from './shop.ts';

const orders: string[] = [];
const folder = await mkdtemp(join(tmpdir(), 'repair-shop-'));
const shop = await openShop(folder, async (part) => {
  orders.push(part);
  await shop.killMechanic();
  console.log(`      … the ${part} is ordered, and the mechanic is killed`);
  await shop.restartMechanic();
  console.log('      … the mechanic is started again');
});

try {
  const manager = await connect(shop.urls.manager, { bearer: shop.tokens.customer });
  let taskId: string | undefined;
  for (const text of ['My car rattles', 'AB 123', 'Yes']) {
    console.log(`You:  ${text}`);
    const { task } = await manager.send(text, { taskId });
    console.log(`Shop: ${textOf(task?.artifacts?.[0] ?? task?.status.message)}`);
    taskId = task?.id;
  }
  console.log(`\nParts ordered: ${orders.join(', ')}`);
} finally {
  await shop.close();
  await rm(folder, { recursive: true });
}

/** Starts the four servers. The mechanic has a process of its own, so that it can be killed. */
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { serve } from 'tasuki';
import { connect } from 'tasuki/client';
import { managerOf } from './manager.ts';
import { type Deliver, supplierOf } from './supplier.ts';

const file = (path: string) => join(import.meta.dirname, path);

/** `tasuki serve mechanic.ts --config mechanic.yaml`, which has its store under `cwd`. */
async function startMechanic(cwd: string, env: Record<string, string>) {
  const args = [
    file('../../dist/cli/main.js'),
    'serve',
    file('mechanic.ts'),
    '--config',
    file('mechanic.yaml'),
  ];
  const child = spawn(process.execPath, args, {
    cwd,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const ended = once(child, 'exit');
  const kill = (signal: NodeJS.Signals) => {
    child.kill(signal);
    return ended;
  };
  for await (const line of createInterface(child.stdout)) {
    const url = /listening at (\S+)/.exec(line)?.[1];
    if (url) return { url, kill };
  }
  throw new Error('The mechanic did not start');
}

/** Each server has one caller, and a token for it. The mechanic's tasks are kept under `folder`. */
export async function openShop(folder: string, deliver: Deliver) {
  const tokens = {
    customer: randomUUID(),
    manager: randomUUID(),
    mechanic: randomUUID(),
    gateway: randomUUID(),
  };
  const options = { port: 0, store: ':memory:', logLevel: 'error' } as const;

  const supplier = await serve(supplierOf(deliver), {
    ...options,
    auth: { tokens: { gateway: tokens.gateway } },
  });
  const gateway = await serve(undefined, {
    ...options,
    auth: { tokens: { mechanic: tokens.mechanic } },
    agents: { supplier: { url: supplier.url, bearer: tokens.gateway } },
  });
  const env = {
    SUPPLIER_URL: `${gateway.url}/agents/supplier`,
    SUPPLIER_TOKEN: tokens.mechanic,
    MANAGER_TOKEN: tokens.manager,
  };
  let mechanic = await startMechanic(folder, { ...env, PORT: '0' });
  const manager = await serve(managerOf(await connect(mechanic.url, { bearer: tokens.manager })), {
    ...options,
    auth: { tokens: { customer: tokens.customer } },
  });

  return {
    urls: { manager: manager.url, mechanic: mechanic.url, supplier: env.SUPPLIER_URL },
    tokens,
    killMechanic: () => mechanic.kill('SIGKILL'),
    async restartMechanic() {
      mechanic = await startMechanic(folder, { ...env, PORT: new URL(mechanic.url).port });
    },
    close: () => Promise.all([manager.close(), mechanic.kill('SIGTERM'), gateway.close(), supplier.close()]),
  };
}

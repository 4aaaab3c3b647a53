/** Three replicas under load and a seeded schedule of faults. docs/durability.md says what is checked. */
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import fc from 'fast-check';
import { openStore } from '../../../dist/store/open-store.js';
import { startPostgres } from '../../support/postgres.js';
import { check } from './checker.js';
import { playTask, startWebhook, stateIn } from './clients.js';
import { buildWithoutFencing, LEASE_MS, startReplica } from './cluster.js';

const option = (fallback) => ({ type: 'string', default: fallback });
const { values: flags } = parseArgs({
  options: {
    store: option('postgres'),
    faults: option('20'),
    tasks: option('1000'),
    clients: option('40'),
    seed: option('1'),
    'without-fencing': { type: 'boolean' },
  },
});
const withoutFencing = flags['without-fencing'];
const seeded = (arbitrary, count) =>
  fc.sample(fc.noBias(arbitrary), { seed: Number(flags.seed), numRuns: Number(count) });

const folder = mkdtempSync(join(tmpdir(), 'tasuki-faults-'));
const database = flags.store === 'postgres' ? await startPostgres() : undefined;
const location = database?.url ?? join(folder, 'tasks.db');
const replicas = [];
let begun = 0;

async function deploy(replica, version) {
  replica.version = version;
  await replica.kill('SIGTERM');
  await replica.start();
}

const FAULTS = {
  kill: (replica) => replica.kill().then(replica.start),
  async pause(replica) {
    replica.signal('SIGSTOP');
    await sleep(LEASE_MS * 1.8);
    replica.signal('SIGCONT');
  },
  /** The first replica stays on version 1, and the last on version 2 once it is there. The other goes back and forth. */
  deploy() {
    const replica = replicas[replicas[2].version === '1' ? 2 : 1];
    return deploy(replica, replica.version === '1' ? '2' : '1');
  },
  ...(database && {
    cut: (replica) => replica.cutDatabase(),
    restart: () => database.crash().then(database.start),
  }),
};

async function injectFaults(done) {
  // Only a paused replica comes back with an old fence.
  const kinds = withoutFencing ? ['pause'] : Object.keys(FAULTS);
  let count = 0;
  for (const [kind, index, gapMs] of seeded(
    fc.tuple(fc.constantFrom(...kinds), fc.nat(2), fc.integer({ min: 100, max: 400 })),
    flags.faults,
  )) {
    await sleep(gapMs);
    // The faults are spread over all the tasks, however quickly those go.
    for (const due = (count++ * flags.tasks) / flags.faults; begun < due; ) await sleep(20);
    if (!replicas.every(({ alive }) => alive)) throw new Error(`A replica ended by itself; see ${folder}`);
    await FAULTS[kind](replicas[index]);
    done[kind] = (done[kind] ?? 0) + 1;
  }
  // The deploy is finished, or a task on hold could go on meeting the old code.
  for (const replica of done.deploy ? replicas : []) if (replica.version === '1') await deploy(replica, '2');
}

/** Goes on until there have been enough tasks, and for as long as there are faults. */
async function load(webhookUrl, isFaulting) {
  const kinds = seeded(
    fc.constantFrom('plain', 'plain', 'ask', 'cancel', 'sleep', 'race', 'timeout', 'event', 'file', 'count'),
    997,
  );
  const histories = [];
  let requests = 0;
  const pickUrl = () => replicas[requests++ % replicas.length].url;
  const client = async () => {
    while (begun < Number(flags.tasks) || isFaulting()) {
      const number = begun++;
      histories.push(
        await playTask({
          kind: kinds[number % kinds.length],
          webhookUrl: number % 8 === 0 ? webhookUrl : undefined,
          pickUrl,
          answerAfterMs: (number * 137) % 1200,
        }),
      );
    }
  };
  await Promise.all(Array.from({ length: Number(flags.clients) }, client));
  return histories;
}

async function outboxEmptied(store) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(200)) {
    const owed = await Promise.all(
      ['pending', 'retrying'].map((state) => store.webhooks.deliveries({ state, limit: 1 })),
    );
    if (owed.every(({ deliveries }) => deliveries.length === 0)) return;
  }
}

async function cleanUp() {
  await Promise.all(replicas.map((replica) => replica.kill()));
  await database?.remove();
}

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => cleanUp().then(() => process.exit(1)));

try {
  const build = withoutFencing ? buildWithoutFencing(folder) : undefined;
  await Promise.all(
    [1, 2, 3].map(async () => replicas.push(await startReplica({ folder, store: location, build }))),
  );
  const webhook = await startWebhook();
  const injected = {};
  const startedAt = Date.now();
  let faulting = true;
  const [histories] = await Promise.all([
    load(webhook.url, () => faulting),
    injectFaults(injected).finally(() => {
      faulting = false;
    }),
  ]);
  const seconds = Math.round((Date.now() - startedAt) / 1000);

  const store = await openStore(location);
  await outboxEmptied(store);
  const ledger = readFileSync(join(folder, 'ledger'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const faults = await check({ store, histories, ledger, received: webhook.received });
  await store.close();

  const givenUp = histories.filter(({ seen }) => stateIn(seen.at(-1)?.event ?? {}) === 'FAILED').length;
  const ran = ledger.filter(({ did }) => did === 'ran');
  const repeated = ran.length - new Set(ran.map(({ task, step }) => task + step)).size;
  console.log(
    `${flags.store}, seed ${flags.seed}: ${histories.length} tasks in ${seconds} s, with the faults`,
    injected,
  );
  console.log(
    `${repeated} of ${ran.length} runs of a step were repeats after a cut. The checker found ${faults.length} violations.`,
  );
  const logs = readdirSync(folder)
    .filter((name) => name.endsWith('.log'))
    .map((name) => readFileSync(join(folder, name), 'utf8'))
    .join('');
  const held = new Set(
    logs
      .split('\n')
      .filter((line) => line.includes('on hold'))
      .map((line) => JSON.parse(line).taskId),
  );
  console.log(`${held.size} tasks were on hold for a while, and ${givenUp} ended as FAILED.`);
  for (const { fault, detail } of faults.slice(0, 10)) console.log(`  ${fault}: ${detail}`);
  const asExpected = withoutFencing ? faults.length > 0 : faults.length === 0;
  if (withoutFencing)
    console.log(asExpected ? 'It caught the build without fencing.' : 'It missed the build without fencing.');
  if (asExpected) process.on('exit', () => rmSync(folder, { recursive: true }));
  else console.log(`The logs and the ledger are in ${folder}`);
  process.exitCode = asExpected ? 0 : 1;
} catch (error) {
  console.error(error);
  process.exitCode = 1;
} finally {
  await cleanUp();
  process.exit();
}

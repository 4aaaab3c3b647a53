/** The watchdog's thread. It counts its own ticks and not the time, so a process that was paused does not look blocked. */
import { writeSync } from 'node:fs';
import { Session } from 'node:inspector/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import type { TaskStore } from '../../store/task-store.ts';
import type { WatchdogData, WatchedTurn } from './watchdog.ts';

const { store: location, leaseMs, beatMs, beats, expression } = workerData as WatchdogData;

/** In ticks: when to begin asking who is running, and for how long one turn must block before it fails. */
const SUSPECT_AFTER = 2;
const FAIL_AFTER = Math.ceil(Math.max(2 * leaseMs, 5000) / beatMs);

let isStopped = false;
let store: TaskStore | undefined;
parentPort?.once('message', () => (isStopped = true));

/** The inspector interrupts the main thread, wherever it is. */
async function runningTurn(): Promise<WatchedTurn | undefined> {
  const session = new Session();
  session.connectToMainThread();
  const keepAlive = setInterval(() => {}, beatMs);
  try {
    return (await session.post('Runtime.evaluate', { expression, returnByValue: true })).result.value;
  } finally {
    clearInterval(keepAlive);
    session.disconnect();
  }
}

async function fail(opened: TaskStore, { taskId, fence, contextId }: WatchedTurn): Promise<void> {
  const { failureEvent } = await import('../../protocol/events.ts');
  const reason = 'The task blocked its server, and will not be run again.';
  const { outcome } = await opened.append({
    taskId,
    fence,
    events: [failureEvent({ id: taskId, contextId }, reason)],
  });
  const line = {
    level: 'error',
    time: new Date().toISOString(),
    taskId,
    msg: 'failed a task that blocks the event loop. Restart this process',
  };
  // The logger needs the main thread.
  if (outcome === 'committed') writeSync(2, `${JSON.stringify(line)}\n`);
}

async function watch(): Promise<void> {
  let [lastBeat, blockedFor] = [-1, 0];
  let suspect: { turn: WatchedTurn; since: number } | undefined;
  for (; !isStopped; await sleep(beatMs)) {
    const beat = Atomics.load(beats, 0);
    blockedFor = beat === lastBeat ? blockedFor + 1 : 0;
    lastBeat = beat;
    if (blockedFor < SUSPECT_AFTER) {
      suspect = undefined;
      continue;
    }
    const turn = await runningTurn();
    if (turn && turn.taskId !== suspect?.turn.taskId) suspect = { turn, since: blockedFor };
    if (!suspect) continue;
    try {
      store ??= await (await import('../../store/open-store.ts')).openStore(location);
      // Its lease is kept, so that no other replica takes it over meanwhile.
      if (blockedFor - suspect.since < FAIL_AFTER) await store.renew([suspect.turn], leaseMs);
      else if (turn) await fail(store, turn);
    } catch {
      // The store is down. The next tick tries again.
    }
  }
  await store?.close();
}

void watch();

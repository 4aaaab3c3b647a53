/**
 * The thread that writes. It commits at once all the calls that have come, and answers with their outcomes.
 * An empty answer says that it is ready. `null`, sent when it is idle, closes it.
 */
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import { prepareCommit, type WriteCall } from './commit.ts';
import { ExitGate } from './exit-gate.ts';
import { openAgain } from './open.ts';

const port = parentPort as MessagePort;
const gate = new ExitGate(workerData.gate);

gate.pass(() => {
  const db = openAgain(workerData.path, workerData.options);
  const commit = prepareCommit(db);

  function take(calls: WriteCall[] | null): void {
    if (calls) {
      for (let more = receiveMessageOnPort(port); more; more = receiveMessageOnPort(port))
        calls.push(...more.message);
      port.postMessage(commit(calls));
    } else {
      db.close();
      port.close();
    }
  }

  port.on('message', (calls) => gate.pass(() => take(calls)));
  port.postMessage([]);
});

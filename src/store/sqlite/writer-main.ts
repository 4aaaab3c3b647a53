/**
 * The writer thread. It commits all queued calls in one transaction, and replies with their outcomes.
 * Its first reply is empty, and means that it is ready. The parent sends `null` to close it.
 */
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import { prepareCommit, type WriteCall } from './commit.ts';
import { ExitLock } from './exit-lock.ts';
import { openConnection } from './open.ts';

const port = parentPort as MessagePort;
const exitLock = new ExitLock(workerData.exitLock);

exitLock.run(() => {
  const db = openConnection(workerData.path, workerData.options);
  const commit = prepareCommit(db);

  function onMessage(calls: WriteCall[] | null): void {
    if (calls) {
      for (let more = receiveMessageOnPort(port); more; more = receiveMessageOnPort(port))
        calls.push(...more.message);
      port.postMessage(commit(calls));
    } else {
      db.close();
      port.close();
    }
  }

  port.on('message', (calls) => exitLock.run(() => onMessage(calls)));
  port.postMessage([]);
});

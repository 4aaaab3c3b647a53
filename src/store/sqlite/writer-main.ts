/** The thread that writes. It answers each list of calls with their outcomes, and closes at `null`. */
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { prepareCommit, type WriteCall } from './commit.ts';
import { openAgain } from './open.ts';

const port = parentPort as MessagePort;
const db = openAgain(workerData.path, workerData.options);
const commit = prepareCommit(db);

port.on('message', (calls: WriteCall[] | null) => {
  if (calls) return port.postMessage(commit(calls));
  db.close();
  port.close();
});

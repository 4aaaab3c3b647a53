/** The thread that writes. It commits at once all the calls that have come, and answers with their outcomes. An empty answer says that it is ready. `null`, sent when it is idle, closes it. */
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import { prepareCommit, type WriteCall } from './commit.ts';
import { openAgain } from './open.ts';

const port = parentPort as MessagePort;
const db = openAgain(workerData.path, workerData.options);
const commit = prepareCommit(db);

port.on('message', (calls: WriteCall[] | null) => {
  if (!calls) {
    db.close();
    return port.close();
  }
  for (let more = receiveMessageOnPort(port); more; more = receiveMessageOnPort(port))
    calls.push(...more.message);
  port.postMessage(commit(calls));
});
port.postMessage([]);

/** A DBOS workflow of steps behind `node:http`. It answers as a task would, with no validation, authentication or log. */
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { DBOS } from '@dbos-inc/dbos-sdk';

const sumOfSteps = DBOS.registerWorkflow(
  async (count) => {
    let sum = 0;
    for (let number = 1; number <= count; number++)
      sum += await DBOS.runStep(async () => number, { name: 'add' });
    return String(sum);
  },
  { name: 'sumOfSteps' },
);

DBOS.setConfig({
  name: 'bench',
  systemDatabaseUrl: process.argv[2],
  enableOTLP: false,
  tracingEnabled: false,
  runAdminServer: false,
  logLevel: 'error',
});
await DBOS.launch();

const server = createServer(async (request, response) => {
  const { id, params } = await json(request);
  const { messageId, parts } = params.message;
  const text = await DBOS.withNextWorkflowID(messageId, () => sumOfSteps(Number(parts[0].text)));
  const task = { status: { state: 'TASK_STATE_COMPLETED' }, artifacts: [{ parts: [{ text }] }] };
  response.setHeader('content-type', 'application/json');
  response.end(JSON.stringify({ jsonrpc: '2.0', id, result: { task } }));
}).listen(0, '127.0.0.1', () => console.log(`listening at http://127.0.0.1:${server.address().port}`));

import { a2a, check, messageOf } from '../calls.js';
import { DATABASE_COLUMNS, databaseRounds } from '../database.js';
import { load } from '../load.js';

const STEPS = 20;
const CONNECTIONS = 32;
const SUM = String((STEPS * (STEPS + 1)) / 2);

/** The agent ends with the sum of its steps' results, so a lost or repeated one shows. */
const stepsCall = () => ({
  ...a2a('SendMessage', { message: messageOf(String(STEPS)) }),
  verify(answer) {
    const task = JSON.parse(answer).result?.task;
    const isRight =
      task?.status.state === 'TASK_STATE_COMPLETED' && task.artifacts?.[0].parts[0].text === SUM;
    check(isRight, `a completed task with the result ${SUM}`, answer);
  },
});

/** The figures are for one task. */
export const steps = {
  contenders: ['tasuki-postgres', 'baseline-postgres', 'dbos'],
  title: () => `Tasks of ${STEPS} steps, ${CONNECTIONS} at once, on one PostgreSQL cluster`,
  columns: [
    { figure: 'perSecond', heading: 'A second', spread: true },
    { figure: 'p50', heading: 'p50 ms' },
    { figure: 'cpuMicros', heading: 'CPU µs', spread: true },
    ...DATABASE_COLUMNS,
  ],
  async measure(arena, workload) {
    const { warmup, seconds } = arena.options;
    const run = (server, length) => load(server, stepsCall, { connections: CONNECTIONS, seconds: length });
    const servers = await arena.servers('steps', this.contenders, (server) => run(server, warmup), {
      sharesCluster: true,
    });
    return arena.interleave(workload, databaseRounds(servers, run, seconds));
  },
};

import { a2a, check, messageOf } from '../calls.js';
import { withPool } from '../load.js';

const MOST_ROUNDS = 3;

async function send(connection, text, taskId) {
  const message = { ...messageOf(text), taskId };
  const answer = await connection.post(a2a('SendMessage', { message, configuration: { historyLength: 0 } }));
  return { answer, task: JSON.parse(answer).result?.task };
}

/** Answers each question. The agent ends with the sum of its steps' results, so a lost or repeated one shows. */
async function runTask(connection, kind, turns) {
  let { answer, task } = await send(connection, `${kind} ${turns}`);
  while (task?.status.state === 'TASK_STATE_INPUT_REQUIRED')
    ({ answer, task } = await send(connection, 'Go on. '.repeat(12), task.id));
  const sum = String((turns * (turns + 1)) / 2);
  check(task?.artifacts?.[0].parts[0].text === sum, `a task with the result ${sum}`, answer);
}

/** The figures are for one task. */
function runTasks(server, kind, turns, tasks) {
  return withPool(server, 1, async ([connection]) => {
    const [cpuBefore, start] = [server.cpuMicros(), performance.now()];
    for (let count = 0; count < tasks; count++) await runTask(connection, kind, turns);
    return {
      turns,
      ms: (performance.now() - start) / tasks,
      cpuMicros: (server.cpuMicros() - cpuBefore) / tasks,
      responseBytes: connection.bytes('bytesRead') / tasks,
    };
  });
}

/** Ten short tasks against one that is ten times as long. */
export const turns = {
  contenders: ['tasuki', 'tasuki-postgres'],
  title: () => 'One task of many turns: a step and a question (chat), or a step and a sleep (loop)',
  columns: [
    { figure: 'turns', heading: 'Turns' },
    { figure: 'ms', heading: 'ms' },
    { figure: 'cpuMicros', heading: 'CPU ms', unit: 1000, spread: true },
    { figure: 'responseBytes', heading: 'KB out', unit: 1000 },
  ],
  async measure(arena, workload) {
    const { turns: short, rounds } = arena.options;
    const kinds = ['chat', 'loop'];
    const servers = await arena.servers('turns', this.contenders, async (server) => {
      for (const kind of kinds) await runTasks(server, kind, short, 10);
    });
    const measures = servers.flatMap((server) =>
      kinds.flatMap((kind) => [
        [`${server.name} ${kind}`, () => runTasks(server, kind, short, 10)],
        [`${server.name} ${kind} ×10`, () => runTasks(server, kind, short * 10, 1)],
      ]),
    );
    return arena.interleave(workload, measures, Math.min(rounds, MOST_ROUNDS));
  },
};

import { connect, textOf } from 'tasuki/client';
import { stateOf } from '../support/calls.ts';
import { start, TOKENS } from '../support/servers.ts';

export const REPLAYS = [
  ['cold', Number.POSITIVE_INFINITY],
  ['warm', 0],
];

/** Serves a `run` in this process, with a client for Alice. */
export async function serveRun(run, { agent, options, warmAfterWaits } = {}) {
  const server = await start({ resumable: true, run, ...agent }, options, { warmAfterWaits });
  const client = await connect(server.url, { bearer: TOKENS.alice });
  const send = async (message, fields) => (await client.send(message, fields)).task;
  return {
    ...server,
    client,
    send,
    reply: (task, message) => send(message, { taskId: task.id }),
    complaints: () => server.logs.filter(({ level }) => ['warn', 'error', 40, 50].includes(level)),
  };
}

export const questionOf = (task) => `${stateOf(task)} ${textOf(task.status.message)}`;

/** The state, and each artifact's name and parts. */
export const endOf = (task) => [
  stateOf(task),
  ...(task.artifacts ?? []).map(({ name, parts }) => [name, ...parts]),
];

export const answered = (text) => ['COMPLETED', ['answer', { text }]];

import { connect } from '../../src/client/index.ts';
import { textOf } from '../../src/index.ts';
import { callsOn, shortState } from '../support/calls.ts';
import { start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

export const BINDINGS = ['JSONRPC', 'HTTP+JSON', 'GRPC'];
export const ALL_VERSIONS = { versions: ['1.1', '1.0', '0.3'] };
export const HEADERS = {
  authorization: `Bearer ${TOKENS.alice}`,
  'a2a-version': '1.1',
  'content-type': 'application/json',
};

/** Each binding on each store. */
export const SETUPS = STORES.flatMap(({ name, create }) =>
  BINDINGS.map((binding) => ({ name, create, binding })),
);

export const clientOf = ({ url }, binding = 'JSONRPC', options = {}) =>
  connect(url, {
    bearer: TOKENS.alice,
    versions: ['1.1'],
    bindings: [binding],
    cardCache: false,
    ...options,
  });

export async function preview(agent, { binding = 'JSONRPC', create } = {}, options = {}) {
  const server = await start(agent, {
    ...ALL_VERSIONS,
    ...(create && { store: await create() }),
    ...options,
  });
  return {
    server,
    calls: await callsOn(server, { binding, version: '1.1' }),
    client: await clientOf(server, binding),
  };
}

const describeStatus = ({ state, message }) => `${shortState(state)} ${textOf(message)}`.trim();

/** Each event in a few words, after its generation. */
export const numbered = (events) =>
  events.map(({ task, statusUpdate, artifactUpdate, messageUpdate }) => {
    const { generation } = task ?? statusUpdate ?? artifactUpdate ?? messageUpdate;
    if (task) return `${generation} task`;
    if (statusUpdate) return `${generation} ${describeStatus(statusUpdate.status)}`;
    if (messageUpdate) return `${generation} said ${textOf(messageUpdate.message)}`;
    return `${generation} ${artifactUpdate.artifact.role ? 'wrote' : 'chunk'} ${textOf(artifactUpdate.artifact)}`.trim();
  });

export const entriesOf = ({ timeline = [] }) =>
  timeline.map(
    ({ generation, message, status }) =>
      `${generation} ${status ? describeStatus(status) : `said ${textOf(message)}`}`,
  );

export const questionsOf = ({ elicitations = [] }) =>
  elicitations.map(
    ({ state, metadata }) =>
      `${state.replace('ELICITATION_STATE_', '')} ${textOf(metadata['tasuki/question'])}`,
  );

export async function readUntil(events, isLast) {
  const read = [];
  for (let next = await events.next(); !next.done; next = await events.next()) {
    read.push(next.value);
    if (isLast(next.value)) break;
  }
  return read;
}

export async function tripPlanner(task) {
  await task.progress('Looking');
  await task.stream('plan', ['Kyoto', ' by train']);
  return `Booked for ${(await task.ask('day', 'Which day?')).text}`;
}

import { textOf } from '../../src/client/index.ts';
import { collect, stateOf } from '../support/calls.ts';

/** What any client must see of any server that follows the script. */
export const EXPECTED = {
  message: 'Hello',
  turns: 'INPUT_REQUIRED Where? COMPLETED To Oslo',
  streaming: 'abc COMPLETED',
  files: '00ff10 application/octet-stream 3',
  cancel: 'CANCELED',
  errors: 'not found',
};

/** The scenarios as our client plays them. Each peer's client has the same. */
const SCENARIOS = {
  message: async (agent) => textOf((await agent.send('hi')).message),

  async turns(agent) {
    const asked = (await agent.send('ask')).task;
    await collect(agent.stream('Oslo', { taskId: asked.id, contextId: asked.contextId }));
    const done = await agent.getTask(asked.id);
    return [stateOf(asked), textOf(asked.status.message), stateOf(done), textOf(done.artifacts[0])].join(' ');
  },

  async streaming(agent) {
    const stream = agent.stream('stream');
    const text = (await collect(stream))
      .map(({ artifactUpdate }) => textOf(artifactUpdate?.artifact))
      .join('');
    return `${text} ${stateOf(stream.task)}`;
  },

  async files(agent) {
    const parts = [
      { text: 'echo' },
      { raw: 'AP8Q', mediaType: 'application/octet-stream' },
      { data: { seats: 3 } },
    ];
    const [, file, data] = (await agent.send(parts)).task.artifacts[0].parts;
    return `${Buffer.from(file.raw, 'base64').toString('hex')} ${file.mediaType} ${data.data.seats}`;
  },

  async cancel(agent) {
    const { id } = (await agent.send('hang', { returnImmediately: true })).task;
    const events = agent.subscribe(id);
    for await (const { task } of events) if (task) await agent.cancelTask(id);
    return stateOf(events.task);
  },

  errors: (agent) =>
    agent.getTask('nope').catch((error) => (error.reason === 'TASK_NOT_FOUND' ? 'not found' : String(error))),
};

export async function playScenarios(agent) {
  const results = {};
  for (const [name, play] of Object.entries(SCENARIOS)) results[name] = await play(agent).catch(String);
  return results;
}

import { EventEmitter, once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { connect, createPushReceiver, textOf } from '../../src/client/index.ts';
import { collect, stateOf } from '../support/calls.ts';
import { listenOnLoopback } from '../support/servers.ts';

/** What any client must see of any server that follows the script. */
export const EXPECTED = {
  message: 'Hello',
  turns: 'INPUT_REQUIRED Where? COMPLETED To Oslo',
  streaming: 'abc COMPLETED',
  files: '00ff10 application/octet-stream 3',
  cancel: 'CANCELED',
  push: 'hook COMPLETED',
  inlinePush: 'COMPLETED',
  signature: 'verified',
  errors: 'not found',
};

/** For each scenario, so that one that hangs does not hide the others. */
export const TIMEOUT_MS = 10_000;

async function openWebhook() {
  const events = new EventEmitter();
  const completed = once(events, 'completed').then(() => 'COMPLETED');
  const receiver = createPushReceiver({
    token: 'webhook-token',
    expects: () => true,
    onEvent({ task, statusUpdate }) {
      if ((task ?? statusUpdate)?.status.state === 'TASK_STATE_COMPLETED') events.emit('completed');
    },
  });
  const { url } = await listenOnLoopback(receiver.listener);
  return { config: receiver.config(url), completed };
}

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

  async push(agent) {
    const { config, completed } = await openWebhook();
    const { id: taskId, contextId } = (await agent.send('ask')).task;
    await agent.createPushConfig(taskId, { ...config, id: 'hook' });
    const stored = await agent.getPushConfig(taskId, 'hook');
    await agent.send('Oslo', { taskId, contextId });
    return `${stored.id} ${await completed}`;
  },

  async inlinePush(agent) {
    const { config, completed } = await openWebhook();
    await agent.send('echo', { taskPushNotificationConfig: config });
    return completed;
  },

  async signature(_agent, { url, publicKey, otherKey }) {
    const verify = (key) => connect(url, { trustedKeys: key.export({ format: 'jwk' }) });
    await verify(publicKey);
    return verify(otherKey).then(
      () => 'any key passes',
      () => 'verified',
    );
  },

  errors: (agent) =>
    agent.getTask('nope').catch((error) => (error.reason === 'TASK_NOT_FOUND' ? 'not found' : String(error))),
};

export async function playScenarios(agent, server, leftOut = []) {
  const results = {};
  for (const [name, play] of Object.entries(SCENARIOS)) {
    if (leftOut.includes(name)) continue;
    const late = setTimeout(TIMEOUT_MS, 'timed out', { ref: false });
    results[name] = await Promise.race([play(agent, server).catch(String), late]);
  }
  return results;
}

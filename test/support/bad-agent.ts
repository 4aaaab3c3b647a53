import { randomUUID } from 'node:crypto';
import { mockServer } from './mock-agent.ts';
import { closedUrl } from './servers.ts';

const says = (text) => ({ messageId: randomUUID(), role: 'ROLE_AGENT', parts: [{ text }] });
const skill = (id) => ({ id, name: id, description: id, tags: [id] });

/**
 * Follows the interop script over JSON-RPC, cannot stream, and fails all seven checks: it declares a bearer token and
 * checks none, gives its extended card to anyone, ignores the version, lists an interface that is dead, gives -32603
 * for cancelling a finished task, accepts webhooks and calls none, and loses its tasks at `restart`. It also joins
 * any two messages that have the same id.
 */
export async function badAgent() {
  const dead = await closedUrl();
  const [tasks, results] = [new Map(), new Map()];
  const card = () => ({
    name: 'Bad',
    description: `Lives at ${server.url}/rpc`,
    version: '1',
    documentationUrl: `${server.url}/docs`,
    supportedInterfaces: [
      { url: `${dead}/rest`, protocolBinding: 'HTTP+JSON', protocolVersion: '1.0' },
      { url: `${server.url}/rpc`, protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
    ],
    url: `${server.url}/rpc`,
    additionalInterfaces: [{ url: `${server.url}/rpc`, transport: 'JSONRPC' }],
    capabilities: { pushNotifications: true, extendedAgentCard: true },
    securitySchemes: { theirs: { httpAuthSecurityScheme: { scheme: 'Bearer' } } },
    securityRequirements: [{ schemes: { theirs: { list: [] } } }],
    defaultInputModes: ['*/*'],
    defaultOutputModes: ['*/*'],
    skills: [skill('script')],
  });
  const find = (id) => tasks.get(id) ?? { error: -32001 };
  const move = (task, state, fields) =>
    Object.assign(task, { status: { state: `TASK_STATE_${state}` } }, fields);
  const finish = (task, parts) => move(task, 'COMPLETED', { artifacts: [{ artifactId: 'a', parts }] });

  function act({ taskId, contextId = randomUUID(), parts }) {
    const [{ text }] = parts;
    if (taskId)
      return tasks.has(taskId) ? { task: finish(find(taskId), [{ text: `To ${text}` }]) } : find(taskId);
    if (text === 'hi') return { message: { ...says('Hello'), contextId } };
    const task = move({ id: randomUUID(), contextId }, 'WORKING');
    tasks.set(task.id, task);
    if (text === 'ask') task.status = { state: 'TASK_STATE_INPUT_REQUIRED', message: says('Where?') };
    else if (text !== 'hang')
      setTimeout(finish, 20, task, text === 'stream' ? [...'abc'].map((one) => ({ text: one })) : parts);
    return { task };
  }

  const methods = {
    SendMessage: ({ message }) =>
      results.get(message.messageId) ?? results.set(message.messageId, act(message)).get(message.messageId),
    GetTask: ({ id }) => find(id),
    CancelTask: ({ id }) =>
      find(id).artifacts ? { error: -32603 } : tasks.has(id) ? move(find(id), 'CANCELED') : find(id),
    CreateTaskPushNotificationConfig: (config) => ({ id: 'never-called', ...config }),
    GetExtendedAgentCard: () => ({ ...card(), skills: [skill('script'), skill('secret')] }),
  };
  const server = await mockServer(({ method, path, body }, response) => {
    if (method === 'GET' && path.endsWith('agent-card.json')) return card();
    if (path !== '/rpc') return response.writeHead(404).end();
    const result = methods[body.method]?.(body.params ?? {}) ?? { error: -32601 };
    const error = { code: result.error, message: `Trouble at ${server.url}` };
    return { jsonrpc: '2.0', id: body.id, ...(result.error ? { error } : { result }) };
  });
  const sends = () => server.requests.filter(({ body }) => body.method === 'SendMessage');
  return { ...server, dead, tasks, sends, restart: () => [tasks.clear(), results.clear()] };
}

/** Valid requests and results with every field set, for the fuzzer to damage. */
import { randomUUID } from 'node:crypto';

const metadata = { note: ['a', { b: 1 }] };
const parts = [
  { text: 'hello', metadata },
  { data: { size: 3 }, mediaType: 'application/json' },
  { raw: 'aGk=', filename: 'a.txt', mediaType: 'text/plain' },
];

const messageOf = (role, fields) => ({
  messageId: randomUUID(),
  role,
  parts,
  metadata,
  extensions: ['urn:x'],
  ...fields,
});

/** Without `webhookUrl`, no request names an address. A version ignores the fields of a later one. */
export function requestsFor(id, webhookUrl) {
  const config = {
    id: 'hook',
    url: webhookUrl,
    token: 't',
    authentication: { scheme: 'Bearer', credentials: 'c' },
  };
  const configuration = {
    acceptedOutputModes: ['text/plain'],
    historyLength: 2,
    timelineLength: 2,
    ifGenerationMatch: '4',
    returnImmediately: true,
    taskPushNotificationConfig: webhookUrl && config,
  };
  return {
    SendMessage: {
      message: messageOf('ROLE_USER', { contextId: 'c', referenceTaskIds: [id] }),
      configuration,
      metadata,
    },
    SendStreamingMessage: {
      message: messageOf('ROLE_USER', { taskId: id, elicitationIds: ['e'] }),
      configuration,
    },
    SendLiveMessage: {
      artifactUpdate: {
        taskId: id,
        artifact: { artifactId: 'a', parts, metadata },
        append: true,
        lastChunk: true,
        metadata,
      },
      metadata,
    },
    GetTask: { id, historyLength: 1, timelineLength: 1 },
    ListTasks: {
      contextId: 'c',
      status: 'TASK_STATE_INPUT_REQUIRED',
      pageSize: 2,
      pageToken: '',
      historyLength: 1,
      includeArtifacts: true,
      statusTimestampAfter: '2020-01-01T00:00:00Z',
    },
    CancelTask: { id, metadata },
    SubscribeToTask: { id },
    CreateTaskPushNotificationConfig: { taskId: id, ...config },
    GetTaskPushNotificationConfig: { taskId: id, id: 'hook' },
    ListTaskPushNotificationConfigs: { taskId: id, pageSize: 1, pageToken: '' },
    DeleteTaskPushNotificationConfig: { taskId: id, id: 'hook' },
    GetExtendedAgentCard: {},
  };
}

const ids = { taskId: 't', contextId: 'c' };
const message = { ...messageOf('ROLE_AGENT', ids), messageId: 'm' };
const status = { state: 'TASK_STATE_WORKING', message, timestamp: '2020-01-01T00:00:00Z' };
const artifact = {
  artifactId: 'a',
  name: 'n',
  description: 'd',
  parts: [...parts, { url: 'urn:file' }],
  metadata,
};
const task = { id: 't', contextId: 'c', status, artifacts: [artifact], history: [message], metadata };
const webhook = requestsFor('t', 'urn:hook').CreateTaskPushNotificationConfig;

export const CARD = {
  name: 'A',
  description: 'B',
  version: '1',
  supportedInterfaces: [
    { url: 'https://a.test/rpc', protocolBinding: 'JSONRPC', protocolVersion: '0.3', tenant: 't' },
  ],
  provider: { organization: 'O', url: 'https://a.test' },
  capabilities: { streaming: true, extensions: [{ uri: 'urn:x', required: true, params: metadata }] },
  securitySchemes: {
    key: { apiKeySecurityScheme: { location: 'header', name: 'k' } },
    oauth: {
      oauth2SecurityScheme: {
        flows: { clientCredentials: { tokenUrl: 'https://a.test/t', scopes: { a: 'b' } } },
      },
    },
  },
  securityRequirements: [{ schemes: { oauth: { list: ['a'] } } }],
  defaultInputModes: ['text/plain'],
  defaultOutputModes: ['text/plain'],
  skills: [
    {
      id: 's',
      name: 'S',
      description: 'D',
      tags: ['t'],
      securityRequirements: [{ schemes: { key: { list: [] } } }],
    },
  ],
  signatures: [{ protected: 'e30', signature: 'AA' }],
};

export const EVENTS = [
  { task },
  { message },
  { statusUpdate: { ...ids, status, metadata } },
  { artifactUpdate: { ...ids, artifact, append: true, lastChunk: true } },
];

const elicitations = [
  { elicitationId: 'm', state: 'ELICITATION_STATE_BLOCKED', metadata: { 'tasuki/question': message } },
];
const numbered = { ...ids, generation: '5' };

export const PREVIEW_EVENTS = [
  {
    task: {
      ...task,
      generation: '4',
      elicitations,
      artifacts: [{ ...artifact, startGeneration: '2', endGeneration: '3', role: 'ROLE_USER' }],
      timeline: [
        { message, generation: '1' },
        { status: { ...status, elicitations }, generation: '4' },
      ],
    },
  },
  { statusUpdate: { ...numbered, status: { ...status, elicitations } } },
  { artifactUpdate: { ...numbered, artifact: { ...artifact, role: 'ROLE_USER' }, append: true } },
  { messageUpdate: { ...numbered, message: { ...message, elicitationIds: ['m'] } } },
];

export const RESULTS = [
  ['SendMessage', { task }],
  ['GetTask', task],
  ['GetTaskPushNotificationConfig', webhook],
  ['ListTaskPushNotificationConfigs', { configs: [webhook], nextPageToken: '' }],
  ['GetExtendedAgentCard', CARD],
  ...EVENTS.map((event) => ['SendStreamingMessage', event]),
];

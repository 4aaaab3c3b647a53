/** 1.0 objects as 0.3 writes them. */
import { isRecord } from '../../support/json.ts';
import type { Operation } from '../service.ts';
import { endsSendStream, isTerminal } from '../task-state.ts';
import type {
  Artifact,
  Message,
  Part,
  Role,
  SendMessageRequest,
  StreamResponse,
  Task,
  TaskPushNotificationConfig,
  TaskState,
  TaskStatus,
} from '../types.ts';
import { WRAPPED_DATA } from './read-objects.ts';

/** What differs between the two 0.3 dialects. */
interface Spelling {
  part(part: Part): object;
  state(state: TaskState): unknown;
  /** Adds the role and the parts to the rest of a message. */
  message(rest: Omit<Message, 'role' | 'parts'>, role: Role, parts: object[]): object;
  /** The member that names an object's kind, if the dialect has one. */
  tag(kind: string): object | undefined;
}

export function wrapData({ data, metadata }: Part) {
  return isRecord(data)
    ? { data, metadata }
    : { data: { value: data }, metadata: { ...metadata, [WRAPPED_DATA]: true } };
}

export function writeWebhook({ id, url, token, authentication }: TaskPushNotificationConfig) {
  return {
    id,
    url,
    token,
    authentication: authentication && {
      schemes: [authentication.scheme],
      credentials: authentication.credentials,
    },
  };
}

export function objectWriters(spelling: Spelling) {
  const message = ({ role, parts, ...rest }: Message) =>
    spelling.message(rest, role, parts.map(spelling.part));
  const artifact = (given: Artifact) => ({ ...given, parts: given.parts.map(spelling.part) });
  const status = (given: TaskStatus) => ({
    ...given,
    state: spelling.state(given.state),
    message: given.message && message(given.message),
  });
  const task = (given: Task) => ({
    ...spelling.tag('task'),
    ...given,
    status: status(given.status),
    artifacts: given.artifacts?.map(artifact),
    history: given.history?.map(message),
  });

  /** The result keeps the wrapper that 1.0 uses, such as `{ task }`. */
  function event(operation: Operation, given: StreamResponse): Record<string, object> {
    if (given.task) return { task: task(given.task) };
    if (given.message) return { message: message(given.message) };
    if (given.artifactUpdate) {
      const update = given.artifactUpdate;
      return {
        artifactUpdate: {
          ...spelling.tag('artifact-update'),
          ...update,
          artifact: artifact(update.artifact),
        },
      };
    }
    const update = given.statusUpdate;
    const final =
      operation === 'SubscribeToTask' ? isTerminal(update.status.state) : endsSendStream(update.status);
    return {
      statusUpdate: { ...spelling.tag('status-update'), ...update, status: status(update.status), final },
    };
  }

  function sendRequest(request: SendMessageRequest, webhookField: string) {
    const { returnImmediately, taskPushNotificationConfig: webhook, ...rest } = request.configuration ?? {};
    const configuration = {
      ...rest,
      blocking: !returnImmediately,
      [webhookField]: webhook && writeWebhook(webhook),
    };
    return { message: message(request.message), metadata: request.metadata, configuration };
  }

  return { message, task, event, sendRequest };
}

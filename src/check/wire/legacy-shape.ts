/** The objects of 0.3's JSON-RPC binding, which has a JSON schema where 1.0 has protobuf. */
import * as z from 'zod';
import type { Operation } from '../../protocol/service.ts';
import { violationsOf } from '../../protocol/violations.ts';

const text = z.string();
const tagged = <Kind extends string, Shape extends z.ZodRawShape>(kind: Kind, shape: Shape) =>
  z.object({ kind: z.literal(kind), ...shape });

const parts = z.array(
  z.discriminatedUnion('kind', [
    tagged('text', { text }),
    tagged('data', { data: z.record(text, z.unknown()) }),
    tagged('file', { file: z.union([z.object({ bytes: text }), z.object({ uri: text })]) }),
  ]),
);
const message = tagged('message', { messageId: text, role: z.enum(['user', 'agent']), parts });
const artifact = z.object({ artifactId: text, parts });
const status = z.object({
  state: z.enum(
    'submitted working input-required completed canceled failed rejected auth-required unknown'.split(' '),
  ),
  message: message.nullish(),
});
const task = tagged('task', {
  id: text,
  contextId: text,
  status,
  artifacts: z.array(artifact).nullish(),
  history: z.array(message).nullish(),
});
const event = z.discriminatedUnion('kind', [
  task,
  message,
  tagged('status-update', { taskId: text, contextId: text, status, final: z.boolean() }),
  tagged('artifact-update', { taskId: text, contextId: text, artifact }),
]);
const config = z.object({ taskId: text, pushNotificationConfig: z.object({ url: text }) });

const RESULTS: Partial<Record<Operation, z.ZodType>> = {
  SendMessage: z.discriminatedUnion('kind', [task, message]),
  SendStreamingMessage: event,
  SubscribeToTask: event,
  GetTask: task,
  CancelTask: task,
  CreateTaskPushNotificationConfig: config,
  GetTaskPushNotificationConfig: config,
  ListTaskPushNotificationConfigs: z.array(config),
};

const list = z.array(text);
const card = z.object({
  name: text,
  description: text,
  version: text,
  protocolVersion: text,
  url: text,
  capabilities: z.object({}),
  defaultInputModes: list,
  defaultOutputModes: list,
  skills: z.array(z.object({ id: text, name: text, description: text, tags: list })),
});

function problemsIn(schema: z.ZodType | undefined, value: unknown): string[] {
  const error = schema?.safeParse(value).error;
  return error ? violationsOf(error).map(({ field, description }) => `${field} ${description}`.trim()) : [];
}

export const legacyResultProblems = (operation: Operation, result: unknown) =>
  problemsIn(RESULTS[operation], result).map((problem) => `${operation}: ${problem}`);
export const legacyCardProblems = (document: unknown) => problemsIn(card, document);

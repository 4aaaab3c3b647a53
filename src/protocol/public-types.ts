/** The protocol's types that both entry points export. */
export type { AgentCard, AgentInterface, AgentSkill } from './card-types.ts';
export type { ErrorReason } from './errors.ts';
export type {
  Artifact,
  Message,
  Part,
  SendMessageResponse,
  StreamResponse,
  Task,
  TaskPushNotificationConfig,
  TaskState,
  TaskStatus,
} from './types.ts';

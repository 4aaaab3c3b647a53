/** The protocol's types that both entry points export. */
export type { AgentCard, AgentInterface, AgentSkill } from './card-types.ts';
export type { ErrorReason } from './errors.ts';
export type {
  Artifact,
  Elicitation,
  ListTasksResponse,
  Message,
  Part,
  SendMessageResponse,
  StreamResponse,
  Task,
  TaskArtifactUpdateEvent,
  TaskMessageUpdateEvent,
  TaskPushNotificationConfig,
  TaskState,
  TaskStatus,
  TaskStatusUpdateEvent,
  TimelineEntry,
} from './types.ts';

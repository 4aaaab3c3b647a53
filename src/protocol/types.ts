/** The objects of A2A 1.0, exactly as they are written in JSON. Members that are marked 1.1 follow that version's drafts. */

export type Metadata = Record<string, unknown>;

export type Role = 'ROLE_USER' | 'ROLE_AGENT';

/** A number is a state from a later protocol version: it is passed on, and counts as unfinished. */
export type TaskState =
  | 'TASK_STATE_UNSPECIFIED'
  | 'TASK_STATE_SUBMITTED'
  | 'TASK_STATE_WORKING'
  | 'TASK_STATE_COMPLETED'
  | 'TASK_STATE_FAILED'
  | 'TASK_STATE_CANCELED'
  | 'TASK_STATE_INPUT_REQUIRED'
  | 'TASK_STATE_REJECTED'
  | 'TASK_STATE_AUTH_REQUIRED'
  | number;

/** An object with exactly one of the given members. */
type OneOf<Members> = {
  [Name in keyof Members]: Pick<Members, Name> & { [Other in Exclude<keyof Members, Name>]?: undefined };
}[keyof Members];

/** `raw` is base64. `data` is any JSON value, `null` included. */
export type Part = OneOf<{ text: string; raw: string; url: string; data: unknown }> & {
  filename?: string;
  mediaType?: string;
  metadata?: Metadata;
};

export interface Message {
  messageId: string;
  contextId?: string;
  taskId?: string;
  role: Role;
  parts: Part[];
  metadata?: Metadata;
  extensions?: string[];
  referenceTaskIds?: string[];
  /** 1.1: the questions that the message is meant to answer. */
  elicitationIds?: string[];
}

export interface Artifact {
  artifactId: string;
  name?: string;
  description?: string;
  parts: Part[];
  metadata?: Metadata;
  extensions?: string[];
  /** 1.1: the task's generation when the artifact first appeared. */
  startGeneration?: string;
  /** 1.1: the task's generation when the artifact was complete. */
  endGeneration?: string;
  /** 1.1: `ROLE_USER` if the caller wrote it. */
  role?: Role;
}

/** 1.1: a question to the caller. A number is a state from a later version. */
export interface Elicitation {
  elicitationId: string;
  state: `ELICITATION_STATE_${'UNSPECIFIED' | 'WAITING' | 'BLOCKED' | 'RESOLVED'}` | number;
  metadata?: Metadata;
}

/** 1.1: a message from the caller, or a status of the agent. An entry with neither is from a later version. */
export interface TimelineEntry {
  message?: Message;
  status?: TaskStatus;
  generation: string;
}

export interface TaskStatus {
  state: TaskState;
  message?: Message;
  timestamp?: string;
  /** 1.1: the questions that this status raises or changes. */
  elicitations?: Elicitation[];
}

export interface Task {
  id: string;
  contextId?: string;
  status: TaskStatus;
  artifacts?: Artifact[];
  history?: Message[];
  metadata?: Metadata;
  /** 1.1: a whole number that starts at 1, and rises by one with each event. */
  generation?: string;
  /** 1.1: the caller's messages and the agent's statuses, in order. */
  timeline?: TimelineEntry[];
  /** 1.1: every question so far, open or resolved. */
  elicitations?: Elicitation[];
}

export interface TaskStatusUpdateEvent {
  taskId: string;
  contextId?: string;
  status: TaskStatus;
  metadata?: Metadata;
  /** 1.1: the task's generation after this event. */
  generation?: string;
}

export interface TaskArtifactUpdateEvent {
  taskId: string;
  contextId?: string;
  artifact: Artifact;
  append?: boolean;
  lastChunk?: boolean;
  metadata?: Metadata;
  /** 1.1: the task's generation after this event. */
  generation?: string;
}

/** 1.1: the caller has sent the task a message. */
export interface TaskMessageUpdateEvent {
  taskId: string;
  contextId?: string;
  message: Message;
  metadata?: Metadata;
  generation?: string;
}

export type SendMessageResponse = Extract<StreamResponse, { task: Task } | { message: Message }>;

export type StreamResponse = OneOf<{
  task: Task;
  message: Message;
  statusUpdate: TaskStatusUpdateEvent;
  artifactUpdate: TaskArtifactUpdateEvent;
}> & {
  /** 1.1: an event with this member has none of the others. */
  messageUpdate?: TaskMessageUpdateEvent;
};

export interface TaskPushNotificationConfig {
  id?: string;
  taskId?: string;
  url: string;
  token?: string;
  authentication?: { scheme: string; credentials?: string };
  /** 1.1: the version that notifications are written in. By default, that of the request. */
  protocolVersion?: string;
}

export interface SendMessageConfiguration {
  acceptedOutputModes?: string[];
  taskPushNotificationConfig?: TaskPushNotificationConfig;
  historyLength?: number;
  returnImmediately?: boolean;
  /** 1.1 */
  timelineLength?: number;
  /** 1.1 */
  ifGenerationMatch?: string;
}

export interface SendMessageRequest {
  message: Message;
  configuration?: SendMessageConfiguration;
  metadata?: Metadata;
}

export interface ListTasksRequest {
  contextId?: string;
  status?: TaskState;
  pageSize?: number;
  pageToken?: string;
  historyLength?: number;
  statusTimestampAfter?: string;
  includeArtifacts?: boolean;
  /** 1.1: how many of the latest timeline entries each task has. */
  timelineLength?: number;
}

export interface ListTasksResponse {
  tasks: Task[];
  nextPageToken: string;
  pageSize: number;
  totalSize: number;
}

export interface ListTaskPushNotificationConfigsResponse {
  configs: TaskPushNotificationConfig[];
  nextPageToken: string;
}

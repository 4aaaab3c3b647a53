/** The objects of A2A 1.0, exactly as they are written in JSON. Members that are marked 1.1 follow that version's drafts. */

export type Metadata = Record<string, unknown>;

export type Role = 'ROLE_USER' | 'ROLE_AGENT';

/**
 * Where a task is in its life. A number is a state from a later protocol version: it is passed on, and counts as
 * unfinished.
 */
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

/**
 * One piece of content: `text`, a file as `raw` base64 or at a `url`, or `data`, which is any JSON value, `null`
 * included.
 */
export type Part = OneOf<{ text: string; raw: string; url: string; data: unknown }> & {
  filename?: string;
  mediaType?: string;
  metadata?: Metadata;
};

/** What a caller or an agent says, as a list of parts. */
export interface Message {
  /** The id that the sender chose for the message. */
  messageId: string;
  /** The id of the conversation that the message belongs to. */
  contextId?: string;
  /** The id of the task that the message belongs to. A message that starts a task has none. */
  taskId?: string;
  /** Whether the caller or the agent wrote it. */
  role: Role;
  /** The content, which has at least one part. */
  parts: Part[];
  /** Any JSON that the sender adds, such as the data of an extension. */
  metadata?: Metadata;
  /** The URIs of the extensions that the message uses. */
  extensions?: string[];
  /** The ids of other tasks that the message refers to. */
  referenceTaskIds?: string[];
  /** 1.1: the questions that the message is meant to answer. */
  elicitationIds?: string[];
}

/** A result of a task, such as an answer or a file. */
export interface Artifact {
  /** An id that is unique within the task. All the chunks of an artifact have the same one. */
  artifactId: string;
  /** A name to show to people. */
  name?: string;
  /** What the artifact is, for people to read. */
  description?: string;
  /** The content, which has at least one part. */
  parts: Part[];
  /** Any JSON that the sender adds, such as the data of an extension. */
  metadata?: Metadata;
  /** The URIs of the extensions that the artifact uses. */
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
  /** The id that an answer lists in its `elicitationIds`. */
  elicitationId: string;
  /** Whether the question is still open, and whether it blocks the task. */
  state: `ELICITATION_STATE_${'UNSPECIFIED' | 'WAITING' | 'BLOCKED' | 'RESOLVED'}` | number;
  /** Any JSON that the sender adds, such as the data of an extension. */
  metadata?: Metadata;
}

/** 1.1: a message from the caller, or a status of the agent. An entry with neither is from a later version. */
export interface TimelineEntry {
  /** Set if the entry is a message from the caller. */
  message?: Message;
  /** Set if the entry is a status of the agent. */
  status?: TaskStatus;
  /** The task's generation after this entry. */
  generation: string;
}

/** The state of a task, and what the agent says about it. */
export interface TaskStatus {
  /** Where the task is in its life. */
  state: TaskState;
  /** The agent's progress report, its question, or its reason for failing. */
  message?: Message;
  /** When the status was set, in ISO 8601. */
  timestamp?: string;
  /** 1.1: the questions that this status raises or changes. */
  elicitations?: Elicitation[];
}

/** A piece of work that an agent does for a caller, with its status and its results so far. */
export interface Task {
  /** The id that the agent gave the task. */
  id: string;
  /** The id of the conversation that the task belongs to. */
  contextId?: string;
  /** The latest status. */
  status: TaskStatus;
  /** The results so far. */
  artifacts?: Artifact[];
  /** The messages that were exchanged, oldest first. */
  history?: Message[];
  /** Any JSON that the sender adds, such as the data of an extension. */
  metadata?: Metadata;
  /** 1.1: a whole number that starts at 1, and rises by one with each event. */
  generation?: string;
  /** 1.1: the caller's messages and the agent's statuses, in order. */
  timeline?: TimelineEntry[];
  /** 1.1: every question so far, open or resolved. */
  elicitations?: Elicitation[];
}

/** An event that says that a task's status has changed. */
export interface TaskStatusUpdateEvent {
  /** The id of the task that the event is about. */
  taskId: string;
  /** The id of the conversation that the task belongs to. */
  contextId?: string;
  /** The new status. */
  status: TaskStatus;
  /** Any JSON that the sender adds, such as the data of an extension. */
  metadata?: Metadata;
  /** 1.1: the task's generation after this event. */
  generation?: string;
}

/** An event that carries an artifact, or one chunk of it. */
export interface TaskArtifactUpdateEvent {
  /** The id of the task that the event is about. */
  taskId: string;
  /** The id of the conversation that the task belongs to. */
  contextId?: string;
  /** The artifact, or the parts to add to it. */
  artifact: Artifact;
  /** Whether the parts are added to the artifact with this id. Otherwise they replace it. */
  append?: boolean;
  /** Whether the artifact is now complete. */
  lastChunk?: boolean;
  /** Any JSON that the sender adds, such as the data of an extension. */
  metadata?: Metadata;
  /** 1.1: the task's generation after this event. */
  generation?: string;
}

/** 1.1: the caller has sent the task a message. */
export interface TaskMessageUpdateEvent {
  /** The id of the task that the event is about. */
  taskId: string;
  /** The id of the conversation that the task belongs to. */
  contextId?: string;
  /** The caller's message. */
  message: Message;
  /** Any JSON that the sender adds, such as the data of an extension. */
  metadata?: Metadata;
  /** The task's generation after this event. */
  generation?: string;
}

/** An agent's answer to a message: either a `task`, or a direct `message` with no task. */
export type SendMessageResponse = Extract<StreamResponse, { task: Task } | { message: Message }>;

/** One event of a stream or of a webhook. Exactly one of its members is set. */
export type StreamResponse = OneOf<{
  task: Task;
  message: Message;
  statusUpdate: TaskStatusUpdateEvent;
  artifactUpdate: TaskArtifactUpdateEvent;
}> & {
  /** 1.1: an event with this member has none of the others. */
  messageUpdate?: TaskMessageUpdateEvent;
};

/** A webhook, to which an agent posts a task's events. */
export interface TaskPushNotificationConfig {
  /** The webhook's id within its task. The agent chooses one if it is left out. */
  id?: string;
  /** The id of the task whose events are posted. */
  taskId?: string;
  /** The address that the events are posted to. */
  url: string;
  /** A secret that the agent sends back with each notification. */
  token?: string;
  /** What the agent sends in the `Authorization` header. */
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

/** One page of a list of tasks. */
export interface ListTasksResponse {
  /** The tasks on this page, with the latest first. */
  tasks: Task[];
  /** Pass this as `pageToken` to get the next page. It is empty on the last page. */
  nextPageToken: string;
  /** The page size that the agent used. */
  pageSize: number;
  /** How many tasks match, on all pages together. */
  totalSize: number;
}

export interface ListTaskPushNotificationConfigsResponse {
  configs: TaskPushNotificationConfig[];
  nextPageToken: string;
}

/** What a caller sends on a live stream. */
import { A2AError } from '../errors.ts';
import type { Artifact, Message, SendMessageRequest, TaskArtifactUpdateEvent } from '../types.ts';

export const NDJSON = 'application/x-ndjson';

/** Inputs are read outside the server's budget for large requests, so each must be small. */
export const MAX_INPUT_BYTES = 1024 * 1024;

export const inputTooLarge = (limit: number) =>
  new A2AError(
    'REQUEST_TOO_LARGE',
    `An input of a live stream is larger than the limit of ${limit} bytes. Send it in chunks, or upload it as a file`,
  );

/** In the metadata of a caller's chunk. The draft gives a chunk no id, and without one it cannot be sent again safely. */
export const INPUT_ID = 'tasuki/inputId';

/** What a chunk says besides its parts. */
export interface ChunkFields extends Pick<TaskArtifactUpdateEvent, 'append' | 'lastChunk'> {
  artifact: Omit<Artifact, 'parts'>;
}

/** A chunk is checked, authorized and given to the agent as a message with the same parts. */
export interface LiveInput extends SendMessageRequest {
  chunk?: ChunkFields;
}

/** `fallbackId` is for a chunk whose sender gave it none. */
export function chunkAsMessage(
  {
    taskId,
    contextId,
    metadata,
    artifact: { parts, ...artifact },
    append,
    lastChunk,
  }: Omit<TaskArtifactUpdateEvent, 'taskId'> & { taskId?: string },
  fallbackId: string,
): { message: Message; chunk: ChunkFields } {
  const given = metadata?.[INPUT_ID];
  const messageId = typeof given === 'string' ? given : fallbackId;
  return {
    message: { messageId, taskId, contextId, role: 'ROLE_USER', parts, metadata },
    chunk: { artifact, append, lastChunk },
  };
}

/** Undoes `chunkAsMessage`. */
export function messageAsChunk(
  { taskId = '', contextId, parts, metadata }: Message,
  { artifact, ...flags }: ChunkFields,
): TaskArtifactUpdateEvent {
  return { taskId, contextId, artifact: { ...artifact, parts }, ...flags, metadata };
}

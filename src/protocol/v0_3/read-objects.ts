/** 0.3 objects to their 1.0 shape. The two 0.3 dialects overlap so little that one reader serves both. */
import { isRecord } from '../../support/json.ts';
import type { Metadata } from '../types.ts';

export type Reshape = (value: unknown) => unknown;

/** Reshapes an object, and leaves anything else for the validator to refuse. */
export function reshaping(reshape: (object: Metadata) => unknown): Reshape {
  return (value) => (isRecord(value) ? reshape(value) : value);
}

export const each = (reshape: Reshape, list: unknown) => (Array.isArray(list) ? list.map(reshape) : list);

/** Marks a value that was wrapped because 0.3 data must be an object. The official SDKs use the same mark. */
export const WRAPPED_DATA = 'data_part_compat';

export function readDataPart(data: unknown, metadata: unknown): Metadata {
  if (!isRecord(data) || !isRecord(metadata) || metadata[WRAPPED_DATA] !== true) return { data, metadata };
  const { [WRAPPED_DATA]: _mark, ...rest } = metadata;
  return { data: data.value ?? null, metadata: Object.keys(rest).length > 0 ? rest : undefined };
}

export function readState(state: unknown): unknown {
  if (typeof state !== 'string' || /^\d+$/.test(state)) return state;
  const name = state.toUpperCase().replace('TASK_STATE_', '').replaceAll('-', '_');
  return `TASK_STATE_${name.replace('CANCELLED', 'CANCELED').replace('UNKNOWN', 'UNSPECIFIED')}`;
}

/** Python's 0.3 agents often write UTC with no zone. */
function readTimestamp(timestamp: unknown): unknown {
  return typeof timestamp === 'string' && /T[\d:.]+$/.test(timestamp) ? `${timestamp}Z` : timestamp;
}

export function objectReaders(part: Reshape) {
  const message = reshaping((given) => ({
    ...given,
    role: given.role === 'user' || given.role === 'agent' ? `ROLE_${given.role.toUpperCase()}` : given.role,
    parts: each(part, given.parts ?? given.content),
  }));
  const artifact = reshaping((given) => ({ ...given, parts: each(part, given.parts) }));
  const status = reshaping((given) => ({
    state: readState(given.state),
    message: message(given.message ?? given.update),
    timestamp: readTimestamp(given.timestamp),
  }));
  return {
    message,
    task: reshaping((given) => ({
      ...given,
      status: status(given.status),
      artifacts: each(artifact, given.artifacts),
      history: each(message, given.history),
    })),
    statusUpdate: reshaping((given) => ({ ...given, status: status(given.status) })),
    artifactUpdate: reshaping((given) => ({ ...given, artifact: artifact(given.artifact) })),
  };
}

/** The webhook that 0.3 nests in a configuration. */
export function readNestedWebhook(holder: Metadata): Metadata {
  const webhook = holder.pushNotificationConfig ?? holder.push_notification_config ?? holder;
  return isRecord(webhook) ? webhook : {};
}

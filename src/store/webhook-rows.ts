import { escaped, unescaped } from './escape.ts';
import type { ClaimedWebhook, Delivery, NewWebhook } from './webhook-store.ts';

export interface WebhookRow extends NewWebhook {
  serial: number;
  task_id: string;
  seq: number;
  delivered_seq: number;
  batch_seq: number;
  state: Delivery['state'];
  due_at: number | null;
  claim: number;
  attempts: number;
  failing_since: number | null;
  last_error: string | null;
}

export function escapedWebhook({ id, version, origin, config }: NewWebhook): NewWebhook {
  return { id: escaped(id), version, origin: escaped(origin), config: escaped(config) };
}

export function webhookOf({ id, version, origin, config }: WebhookRow): NewWebhook {
  return { id: unescaped(id), version, origin: unescaped(origin), config: unescaped(config) };
}

export function claimedOf(row: WebhookRow): ClaimedWebhook {
  return {
    ...webhookOf(row),
    taskId: unescaped(row.task_id),
    serial: row.serial,
    claim: row.claim + 1,
    deliveredSeq: row.delivered_seq,
    batchSeq: row.batch_seq,
    attempts: row.attempts,
    failingSince: row.failing_since ?? undefined,
  };
}

export function deliveryOf(row: WebhookRow): Delivery {
  return {
    taskId: unescaped(row.task_id),
    id: unescaped(row.id),
    origin: unescaped(row.origin),
    state: row.state,
    pendingEvents: row.seq - row.delivered_seq,
    attempts: row.attempts,
    lastError: row.last_error === null ? undefined : unescaped(row.last_error),
    nextAttemptAt: row.state === 'retrying' ? new Date(row.due_at ?? 0).toISOString() : undefined,
  };
}

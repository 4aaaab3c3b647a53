import { parseOwner } from '../protocol/service.ts';
import { escaped, unescaped } from './escape.ts';
import type { ClaimedWebhook, Delivery, DeliveryPage, NewWebhook } from './webhook-store.ts';

export interface WebhookRow extends NewWebhook {
  serial: number;
  task_id: string;
  agent: string;
  owner: string;
  status_at: number;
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

const iso = (ms: number) => new Date(ms).toISOString();

function deliveryOf(row: WebhookRow): Delivery {
  const { caller, tenant } = parseOwner(unescaped(row.owner));
  return {
    taskId: unescaped(row.task_id),
    id: unescaped(row.id),
    agent: unescaped(row.agent),
    caller,
    tenant,
    origin: unescaped(row.origin),
    state: row.state,
    pendingEvents: row.seq - row.delivered_seq,
    attempts: row.attempts,
    lastError: row.last_error === null ? undefined : unescaped(row.last_error),
    failingSince: row.failing_since === null ? undefined : iso(row.failing_since),
    nextAttemptAt: row.state === 'retrying' ? iso(row.due_at ?? 0) : undefined,
    statusAt: iso(row.status_at),
  };
}

/** `rows` has one more than `limit` if there is a next page. */
export function deliveryPageOf(rows: WebhookRow[], limit: number): DeliveryPage {
  const next = rows.length > limit ? rows[limit - 1]?.serial : undefined;
  return { deliveries: rows.slice(0, limit).map(deliveryOf), next };
}

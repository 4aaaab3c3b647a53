export interface NewWebhook {
  id: string;
  /** The protocol version that it was registered in. Its events are sent in the same version. */
  version: string;
  /** The URL's origin, for display. Paths and queries may be secret, so they are only in `config`. */
  origin: string;
  /** Opaque to the store, and perhaps encrypted. */
  config: string;
}

export interface WebhookName {
  taskId: string;
  id: string;
}

export interface ClaimedWebhook extends NewWebhook, WebhookName {
  /** Distinguishes this webhook from a deleted one that had the same id. */
  serial: number;
  /** Goes up with each claim or change, and so fences out an earlier claimant. */
  claim: number;
  /** Only the events after this sequence number remain to be delivered. */
  deliveredSeq: number;
  /** If above `deliveredSeq`, the events up to here may have been posted as one. A claimant unsets it after its first post. */
  batchSeq: number | undefined;
  /** Failures since the last success. */
  attempts: number;
  /** When the first of those was, in epoch milliseconds. */
  failingSince?: number;
}

export type DeliveryOutcome =
  /** Keeps the claim for `ttlMs` if the log goes on past `deliveredSeq`. `batchSeq` announces the next post. */
  | { deliveredSeq: number; ttlMs: number; batchSeq?: number }
  /** With no `retryInMs`, the webhook is given up. */
  | { error: string; retryInMs?: number }
  /** Releases the claim without counting an attempt. */
  | { released: true };

export const DELIVERY_STATES = ['delivered', 'pending', 'retrying', 'given-up'] as const;

/** How the notifications for one webhook stand. */
export interface Delivery extends WebhookName {
  /** The id of the task's agent. */
  agent: string;
  /** The id of the caller who owns the task. */
  caller: string;
  /** The task's tenant, if it has one. */
  tenant?: string;
  /** The origin of the webhook's URL. The rest is left out, since it may hold a secret. */
  origin: string;
  /** Whether the events are delivered, waiting to be sent, being retried, or given up. */
  state: (typeof DELIVERY_STATES)[number];
  /** Events of the task's log that have not been delivered. */
  pendingEvents: number;
  /** Failures since the last success. */
  attempts: number;
  /** Why the last failed attempt failed. It is kept after a later success. */
  lastError?: string;
  /** When the first of the failures was. */
  failingSince?: string;
  /** When the next attempt is due, in ISO 8601. */
  nextAttemptAt?: string;
  /** When the task last changed its status. */
  statusAt: string;
}

export interface DeliveryPage {
  deliveries: Delivery[];
  /** The `before` of the next page, if there is one. */
  next?: number;
}

interface DeliveryQuery {
  owner?: string;
  taskId?: string;
  state?: Delivery['state'];
  before?: number;
  limit: number;
}

/**
 * The outbox. Each webhook is a cursor on its task's log, and the write of an event marks it due in the same
 * transaction. So nothing is copied, nothing is lost, and the order is the log's.
 */
export interface WebhookStore {
  /** A new webhook receives later events, or a finished task's last event. Replacing a webhook keeps its cursor. */
  put(taskId: string, webhook: NewWebhook): Promise<void>;
  /** Oldest first. */
  list(taskId: string): Promise<NewWebhook[]>;
  delete(name: WebhookName): Promise<void>;

  /** Takes webhooks that are due. Each is due again in `ttlMs`, unless something is recorded before then. */
  claimDue(claim: { limit: number; ttlMs: number; exceptOrigins?: string[] }): Promise<ClaimedWebhook[]>;
  /** How long until a webhook is due, if one is owed anything. */
  nextDueInMs(): Promise<number | undefined>;
  /** Resolves to whether the claim is still held, which means that there is more to send. */
  record(webhook: Pick<ClaimedWebhook, 'serial' | 'claim'>, outcome: DeliveryOutcome): Promise<boolean>;

  /** Latest first. */
  deliveries(query: DeliveryQuery): Promise<DeliveryPage>;
  /** Makes a webhook that is retrying or given up due now, with its attempts forgotten. */
  retry(name: WebhookName): Promise<void>;
}

/** The most deliveries that are listed at once. */
export const MAX_DELIVERIES = 1000;

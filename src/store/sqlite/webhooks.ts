import { escaped } from '../escape.ts';
import { deliveryPageOf, escapedWebhook, type WebhookRow, webhookOf } from '../webhook-rows.ts';
import type { WebhookStore } from '../webhook-store.ts';
import type { Database } from './driver.ts';
import type { GroupCommit } from './group-commit.ts';
import { LIMIT, OF_TASK, SELECT, SELECT_DUE } from './write-webhooks.ts';

export function prepareWebhookStore(db: Database, commits: GroupCommit): WebhookStore {
  const selectOfTask = db.prepare<WebhookRow>(`${SELECT} WHERE ${OF_TASK} ORDER BY serial`);
  const selectDue = db.prepare(SELECT_DUE);
  const selectNext = db.prepare<{ ms: number | null }>(
    'SELECT (SELECT min(due_at) FROM webhooks WHERE due_at IS NOT NULL) - ? AS ms',
  );

  return {
    put: (taskId, webhook) => commits.write('putWebhook', taskId, escapedWebhook(webhook)),
    list: async (taskId) => selectOfTask.all(escaped(taskId)).map(webhookOf),
    delete: ({ taskId, id }) => commits.write('deleteWebhook', taskId, id),

    async claimDue({ limit, ttlMs, exceptOrigins = [] }) {
      const except = JSON.stringify(exceptOrigins.map(escaped));
      return selectDue.get(Date.now(), except, 1) ? commits.write('claimWebhooks', except, limit, ttlMs) : [];
    },
    nextDueInMs: async () => selectNext.get(Date.now())?.ms ?? undefined,
    record: ({ serial, claim }, outcome) => commits.write('recordDelivery', serial, claim, outcome),

    async deliveries({ owner, taskId, state, before = Number.MAX_SAFE_INTEGER, limit }) {
      const conditions = Object.entries({
        'owner = ?': owner,
        [OF_TASK]: taskId,
        'webhooks.state = ?': state,
      });
      const given = conditions.flatMap(([sql, value]) =>
        value === undefined ? [] : { sql, value: escaped(value) },
      );
      const where = ['serial < ?', ...given.map(({ sql }) => sql)].join(' AND ');
      const select = db.prepare<WebhookRow>(`${SELECT} WHERE ${where} ORDER BY serial DESC ${LIMIT}`);
      return deliveryPageOf(select.all(before, ...given.map(({ value }) => value), limit + 1), limit);
    },
    retry: ({ taskId, id }) => commits.write('retryWebhook', taskId, id),
  };
}

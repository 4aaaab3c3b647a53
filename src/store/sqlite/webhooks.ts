import { isTerminal } from '../../protocol/task-state.ts';
import { escaped } from '../escape.ts';
import { stateOf } from '../rows.ts';
import { claimedOf, deliveryOf, type WebhookRow, webhookOf } from '../webhook-rows.ts';
import type { DeliveryOutcome, WebhookStore } from '../webhook-store.ts';
import type { Database } from './driver.ts';
import type { GroupCommit } from './group-commit.ts';
import { prepareOutbox } from './outbox.ts';
import { prepareFindTask } from './task-rows.ts';

const SELECT = 'SELECT webhooks.*, tasks.id AS task_id, seq FROM webhooks CROSS JOIN tasks ON pk = task';
const OF_TASK = 'task = (SELECT pk FROM tasks WHERE id = ?)';
const CLAIMED = 'serial = ?1 AND claim = ?2';
const LIMIT = 'LIMIT CAST(? AS INTEGER)';

function prepareRecord(db: Database) {
  const advance = db.prepare<{ state: string }>(
    `UPDATE webhooks SET delivered_seq = ?3, attempts = 0, failing_since = NULL,
       (state, due_at) = (SELECT iif(seq > ?3, 'pending', 'delivered'), iif(seq > ?3, ?4, NULL) FROM tasks WHERE pk = task)
     WHERE ${CLAIMED} RETURNING state`,
  );
  const fail = db.prepare(
    `UPDATE webhooks SET attempts = attempts + 1, failing_since = coalesce(failing_since, ?3), last_error = ?4,
       due_at = ?5, state = iif(?5 IS NULL, 'given-up', 'retrying')
     WHERE ${CLAIMED}`,
  );
  const release = db.prepare(`UPDATE webhooks SET due_at = 0 WHERE ${CLAIMED}`);

  return (serial: number, claim: number, outcome: DeliveryOutcome): boolean => {
    const now = Date.now();
    if ('deliveredSeq' in outcome) {
      return advance.all(serial, claim, outcome.deliveredSeq, now + outcome.ttlMs)[0]?.state === 'pending';
    }
    if ('released' in outcome) release.run(serial, claim);
    else
      fail.run(
        serial,
        claim,
        now,
        escaped(outcome.error),
        outcome.retryInMs === undefined ? null : now + outcome.retryInMs,
      );
    return false;
  };
}

export function prepareWebhookStore(db: Database, commits: GroupCommit): WebhookStore {
  const outbox = prepareOutbox(db);
  const findTask = prepareFindTask(db);
  const record = prepareRecord(db);
  const selectOfTask = db.prepare<WebhookRow>(`${SELECT} WHERE ${OF_TASK} ORDER BY serial`);
  const selectDue = db.prepare<WebhookRow>(
    `${SELECT} WHERE due_at <= ? AND origin NOT IN (SELECT value FROM json_each(?)) ORDER BY due_at ${LIMIT}`,
  );
  const remove = db.prepare(`DELETE FROM webhooks WHERE ${OF_TASK} AND id = ?`);
  const take = db.prepare(
    "UPDATE webhooks SET claim = claim + 1, state = 'pending', due_at = ? WHERE serial = ?",
  );
  const retry = db.prepare(
    `UPDATE webhooks SET state = 'pending', due_at = 0, attempts = 0, failing_since = NULL, claim = claim + 1
     WHERE ${OF_TASK} AND id = ? AND +state IN ('retrying', 'given-up')`,
  );

  return {
    put: (taskId, webhook) =>
      commits.write(() => {
        const task = findTask(taskId);
        if (!task) return;
        const isOver = isTerminal(stateOf(task.state));
        outbox.register(task.pk, webhook, task.seq - (isOver ? 1 : 0));
        if (isOver) outbox.markDue(task.pk);
      }),
    list: async (taskId) => selectOfTask.all(escaped(taskId)).map(webhookOf),
    delete: ({ taskId, id }) => commits.write(() => void remove.run(escaped(taskId), escaped(id))),

    async claimDue({ limit, ttlMs, exceptOrigins = [] }) {
      const except = JSON.stringify(exceptOrigins.map(escaped));
      if (!selectDue.get(Date.now(), except, 1)) return [];
      return commits.write(() =>
        selectDue.all(Date.now(), except, limit).map((row) => {
          take.run(Date.now() + ttlMs, row.serial);
          return claimedOf(row);
        }),
      );
    },
    record: ({ serial, claim }, outcome) => commits.write(() => record(serial, claim, outcome)),

    async deliveries({ owner, taskId, state, limit }) {
      const conditions = Object.entries({
        'owner = ?': owner,
        [OF_TASK]: taskId,
        'webhooks.state = ?': state,
      });
      const given = conditions.flatMap(([sql, value]) =>
        value === undefined ? [] : { sql, value: escaped(value) },
      );
      const where = ['true', ...given.map(({ sql }) => sql)].join(' AND ');
      const select = db.prepare<WebhookRow>(`${SELECT} WHERE ${where} ORDER BY serial DESC ${LIMIT}`);
      return select.all(...given.map(({ value }) => value), limit).map(deliveryOf);
    },
    retry: ({ taskId, id }) => commits.write(() => void retry.run(escaped(taskId), escaped(id))),
  };
}

import { existsSync } from 'node:fs';
import { tokenInFile } from '../../auth/generated-token.ts';
import { type KeyFile, Sealer } from '../../push/sealer.ts';
import { isPostgresUrl } from '../../store/open-store.ts';
import { IN_MEMORY } from '../../store/sqlite/open.ts';
import type { WebhookStore } from '../../store/webhook-store.ts';
import type { Log } from '../../support/log.ts';

const IN_CLEAR = "webhooks' tokens and credentials are stored in clear. Set push.encryptionKeys";

/** Has the key that a SQLite store's webhooks are encrypted with, if none is configured. */
export const keyFileOf = (store: string) => `${store}.key`;

function keyIn(file: string): KeyFile {
  const readOrCreate = () => tokenInFile(file).token;
  return { readOrCreate, read: () => (existsSync(file) ? readOrCreate() : undefined) };
}

/** Whether the latest webhook can be read, as a sample of them all. */
async function canOpenLatest(webhooks: WebhookStore, sealer: Sealer): Promise<boolean> {
  const [latest] = (await webhooks.deliveries({ limit: 1 })).deliveries;
  const stored = latest ? await webhooks.list(latest.taskId) : [];
  const opened = await Promise.allSettled(stored.map(({ config }) => sealer.open(config)));
  return opened.every(({ status }) => status === 'fulfilled');
}

/** Chooses how webhooks are encrypted, and logs what the operator must know about it. */
export function setUpSealer(secrets: string[], location: string, webhooks: WebhookStore, log: Log): Sealer {
  const isShared = isPostgresUrl(location);
  const file = isShared || location === IN_MEMORY ? undefined : keyFileOf(location);
  let hasWarned = false;
  const sealer = new Sealer(secrets, file ? keyIn(file) : undefined, (err) => {
    if (!hasWarned) log.warn({ err, file }, `the key file cannot be used, so ${IN_CLEAR}`);
    hasWarned = true;
  });
  if (isShared && secrets.length === 0) log.warn({}, `replicas share no key, so ${IN_CLEAR}`);
  const report = (canOpen: boolean) => {
    if (canOpen) return;
    log.error(
      { file },
      `stored webhooks cannot be delivered, since their key is missing. ${file ? 'Put the key file back, or add' : 'Add'} the key to push.encryptionKeys. Tasks are not affected`,
    );
  };
  // A store that cannot be read is reported by those who need it.
  canOpenLatest(webhooks, sealer).then(report, () => {});
  return sealer;
}

/** For moving a SQLite store to replicas, which cannot share its key file. A webhook that cannot be read stays as it is. */
export function resealer(store: string, secrets: string[] = []) {
  const [source, target] = [new Sealer(secrets, keyIn(keyFileOf(store))), new Sealer(secrets)];
  const counts = { inClear: 0, unread: 0 };
  async function reseal(stored: string): Promise<string> {
    const webhook = await source.open(stored).catch(() => undefined);
    if (!webhook) counts.unread++;
    else if (secrets.length === 0) counts.inClear++;
    return webhook ? target.seal(webhook) : stored;
  }
  return { counts, reseal };
}

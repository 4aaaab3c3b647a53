import type { FileHost } from '../../files/files.ts';
import { AddressGuard, type Resolver } from '../../push/address-guard.ts';
import type { Present } from '../../push/notifications.ts';
import { Poster } from '../../push/poster.ts';
import { PushRegistry } from '../../push/registry.ts';
import { PushSender } from '../../push/sender.ts';
import type { TaskStore } from '../../store/task-store.ts';
import type { Log } from '../../support/log.ts';
import type { Settings } from '../options/options.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { setUpSealer } from './webhook-keys.ts';

export interface Push {
  registry: PushRegistry;
  sender: PushSender;
}

export function setUpPush(
  { allow, encryptionKeys = [], ...sending }: Exclude<Settings['push'], false>,
  { store, log, metrics, resolve }: { store: TaskStore; log: Log; metrics: Metrics; resolve: Resolver },
  host: FileHost & { settings: Settings },
): Push {
  const guard = new AddressGuard(allow, resolve);
  const sealer = setUpSealer(encryptionKeys, host.settings.store, store.webhooks, log);
  const count = (outcome: string) => metrics.pushAttempts.inc({ outcome });
  const present: Present = async (result, taskId) => {
    const head = host.files.areNamedIn(result) && (await store.head(taskId));
    return head ? host.files.withCurrentUrls(result, head.owner, await host.ownUrl) : result;
  };
  const sender = new PushSender({
    ...sending,
    idlePollMs: host.settings.leaseMs,
    store,
    sealer,
    log,
    count,
    present,
    poster: new Poster(guard),
  });
  return { sender, registry: new PushRegistry({ store: store.webhooks, guard, sealer, sender }) };
}

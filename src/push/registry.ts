import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { invalidField } from '../protocol/errors.ts';
import type { TaskPushNotificationConfig } from '../protocol/types.ts';
import { protocolOf } from '../protocol/versions.ts';
import type { NewWebhook, WebhookName, WebhookStore } from '../store/webhook-store.ts';
import { hash } from '../support/hash.ts';
import { KeyedMutex } from '../support/keyed-mutex.ts';
import { parseUrl } from '../support/urls.ts';
import { type AddressGuard, RefusedAddress } from './address-guard.ts';
import type { Sealer } from './sealer.ts';
import type { PushSender } from './sender.ts';

const LOOKUP_TIMEOUT_MS = 2000;
const MAX_WEBHOOKS_PER_TASK = 10;

const namedVersion = (protocolVersion: string, callers: string) =>
  protocolOf(callers).hasTimeline && { protocolVersion };

interface PushRegistryOptions {
  store: WebhookStore;
  guard: AddressGuard;
  sealer: Sealer;
  sender: PushSender;
}

/** Stores the webhooks of tasks. The code that uses it must first check that the caller owns the task. */
export class PushRegistry {
  readonly #options: PushRegistryOptions;
  readonly #puts = new KeyedMutex();

  constructor(options: PushRegistryOptions) {
    this.#options = options;
  }

  /** A webhook with no id is named after its URL, so that repeating it in every message registers it once. */
  prepareInline(config: TaskPushNotificationConfig, version: string): Promise<NewWebhook> {
    const id = config.id ?? hash('sha256', config.url).slice(0, 32);
    return this.#prepare({ ...config, id }, version, 'configuration.taskPushNotificationConfig.url');
  }

  async checkRoom(taskId: string, id: string): Promise<void> {
    const others = (await this.#options.store.list(taskId)).filter((webhook) => webhook.id !== id);
    if (others.length < MAX_WEBHOOKS_PER_TASK) return;
    throw invalidField('taskId', `has the limit of ${MAX_WEBHOOKS_PER_TASK} webhooks`);
  }

  put(taskId: string, webhook: NewWebhook): Promise<void> {
    return this.#puts.run(taskId, async () => {
      await this.checkRoom(taskId, webhook.id);
      await this.#options.store.put(taskId, webhook);
      this.#options.sender.wake();
    });
  }

  async create(
    taskId: string,
    config: TaskPushNotificationConfig,
    version: string,
  ): Promise<TaskPushNotificationConfig> {
    const { url, token, authentication, id = randomUUID() } = config;
    const webhook = await this.#prepare({ ...config, id }, version, 'url');
    await this.put(taskId, webhook);
    return { id, taskId, url, token, authentication, ...namedVersion(webhook.version, version) };
  }

  /** `version` is the caller's. */
  async list(taskId: string, version: string): Promise<TaskPushNotificationConfig[]> {
    const { store, sealer } = this.#options;
    return Promise.all(
      (await store.list(taskId)).map(async ({ id, config, version: stored }) => ({
        id,
        taskId,
        ...(await sealer.open(config)),
        ...namedVersion(stored, version),
      })),
    );
  }

  async delete(name: WebhookName): Promise<void> {
    await this.#options.store.delete(name);
    this.#options.sender.abandon(name);
  }

  async #prepare(
    config: TaskPushNotificationConfig & { id: string },
    version: string,
    field: string,
  ): Promise<NewWebhook> {
    const url = parseUrl(config.url);
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw invalidField(field, 'expected an http:// or https:// URL with no credentials in it');
    }
    // A name that does not resolve now may do so later, and every connection is checked again.
    const slow = sleep(LOOKUP_TIMEOUT_MS, undefined, { ref: false });
    await Promise.race([this.#options.guard.addressesOf(url.hostname), slow]).catch((error) => {
      if (error instanceof RefusedAddress) throw invalidField(field, error.message);
    });
    return {
      id: config.id,
      version: config.protocolVersion ?? version,
      origin: url.origin,
      config: await this.#options.sealer.seal(config),
    };
  }
}

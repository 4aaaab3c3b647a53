import { randomBytes } from 'node:crypto';
import { invalidField, messageOf } from '../protocol/errors.ts';
import { describedBy, type FileDescription, urlPartsIn, urlPartsOf, withUrls } from '../protocol/files.ts';
import type { Message, Part } from '../protocol/types.ts';
import type { Resolver } from '../push/address-guard.ts';
import type { StoredFile } from '../store/file-store.ts';
import { noRetry, type Retry, retrying } from '../store/retry.ts';
import { type Scope, storeUnavailable, type TaskStore } from '../store/task-store.ts';
import { BackgroundJob } from '../support/background-job.ts';
import { chunksOf, type FileBody, isBlob, releaseBody, sizeOf, untilAborted } from '../support/bytes.ts';
import { hash } from '../support/hash.ts';
import { KeyedMutex } from '../support/keyed-mutex.ts';
import type { Log } from '../support/log.ts';
import { LINK_KEY_SETTING, Links } from './links.ts';
import { claimStorage } from './marker.ts';
import { type FileSettings, openStorage } from './open-storage.ts';
import { FileReader, STORE_NAME_SETTING, storageFailure } from './reader.ts';
import type { Storage } from './storage.ts';
import { eraseFiles, sweep } from './sweep.ts';
import { FileWrite } from './write.ts';

interface ServerSettings {
  files: FileSettings;
  store: string;
  publicUrl?: string;
  leaseMs: number;
  retentionMs?: number;
}

interface Resources {
  store: TaskStore;
  log: Log;
  resolve: Resolver;
}

export interface PutOptions extends Scope, FileDescription {
  signal: AbortSignal;
  size?: number;
  retry?: Retry;
  /** Names the work that a task stores the file for. If that work has stored one already, the body is not asked for. */
  source?: string[];
}

/** A server's files, and its own address if it knows that. */
export interface FileHost {
  readonly files: Files;
  readonly ownUrl: Promise<string | undefined>;
}

/** Long enough for the write that makes a task refer to a file. */
const HOLD_MS = 60_000;
const MIN_PENDING_MS = 5000;

/** A minute by default. An expired file is already hidden and uncounted, so removing its bytes is not urgent. */
const SWEEP_LEASES = 6;

/** A server's files: it stores them, says whose they are, and sweeps away those that have expired. */
export class Files extends FileReader {
  readonly settings: FileSettings;
  readonly links: Links;
  readonly #store: TaskStore;
  readonly #storage: Storage;
  readonly #pendingMs: number;
  readonly #sweeper: BackgroundJob;
  readonly #writes = new Map<AbortController, Promise<unknown>>();
  readonly #claiming = new KeyedMutex();
  #isClaimed = false;

  private constructor(
    server: ServerSettings,
    { store, log, resolve }: Resources,
    storage: Storage,
    links: Links,
  ) {
    const { files: settings, leaseMs, retentionMs = Infinity } = server;
    super({ rows: store.files, storage, settings, resolve, storeName: links.storeName });
    this.settings = settings;
    this.links = links;
    this.#store = store;
    this.#storage = storage;
    this.#pendingMs = Math.max(3 * leaseMs, MIN_PENDING_MS);
    let lastFailure: string | undefined;
    this.#sweeper = new BackgroundJob(
      Math.max(Math.min(settings.unusedMs / 10, retentionMs / 10, SWEEP_LEASES * leaseMs), 20),
      async () => {
        await sweep(store.files, storage, () => !this.#sweeper.stopped);
        lastFailure = undefined;
      },
      (err) => {
        if (lastFailure !== messageOf(err)) log.warn({ err }, 'could not remove expired files');
        lastFailure = messageOf(err);
      },
    );
    // Tasks without files still work, so this does not stop the server.
    this.checkStorage().catch(
      (err) => this.#sweeper.stopped || log.error({ err }, 'files cannot be used here'),
    );
  }

  static async open(settings: ServerSettings, resources: Resources): Promise<Files> {
    const { store } = resources;
    const setting = async (name: string, first: string) =>
      (await store.files.setting(name)) ?? store.initSetting(name, first);
    // The name is on the card, so a new store at a known address keeps the card as it was.
    const storeName = hash('sha256', settings.publicUrl ?? randomBytes(16)).slice(0, 12);
    const links = new Links(
      await setting(STORE_NAME_SETTING, storeName),
      await setting(LINK_KEY_SETTING, randomBytes(32).toString('hex')),
    );
    return new Files(settings, resources, await openStorage(settings.files, settings.store), links);
  }

  /** Resolves once the file is durable. It expires unless a task comes to refer to it. */
  put(body: () => FileBody | Promise<FileBody>, options: PutOptions): Promise<StoredFile> {
    const closing = new AbortController();
    const stored = this.#put(body, { ...options, signal: AbortSignal.any([options.signal, closing.signal]) });
    const forget = () => this.#writes.delete(closing);
    this.#writes.set(closing, stored.then(forget, forget));
    return stored;
  }

  /** Makes a task refer to files that none of its events names. */
  async keep(taskId: string, files: string[], retry = noRetry): Promise<void> {
    await retry(() => this.#store.append({ taskId, events: [], files })).catch((cause) =>
      Promise.reject(storeUnavailable(cause)),
    );
  }

  /**
   * Refuses a message that names a file which is not its sender's. Gives the message without the signatures of links, and with
   * the stored name and type where a part has none.
   */
  async admit(message: Message, owner: string): Promise<Message> {
    const unavailable = (cause: unknown) => Promise.reject(storeUnavailable(cause));
    if (!this.areNamedIn({ message })) return message;
    const parts: Part[] = [];
    for (const [index, part] of message.parts.entries()) {
      for (const id of new Set(urlPartsOf([part]).flatMap(({ url }) => this.idOf(url) ?? []))) {
        const field = `message.parts[${index}].${part.url === undefined ? 'data' : 'url'}`;
        if (!(await this.#store.files.hold(id, owner, HOLD_MS).catch(unavailable)))
          throw invalidField(field, 'the file was not found. An unused upload expires');
      }
      const file =
        part.filename && part.mediaType ? undefined : await this.find(part.url, owner).catch(unavailable);
      parts.push(file ? { ...describedBy({}, file), ...part } : part);
    }
    await this.checkStorage();
    const unsigned = (url: string) => (this.idOf(url) ? url.replace(/[?#].*/s, '') : undefined);
    return withUrls({ message: { ...message, parts } }, unsigned).message;
  }

  /** Whether an event, a task or a page of tasks names a file of this store. */
  areNamedIn(result: object): boolean {
    return urlPartsIn(result).some(({ url }) => this.idOf(url));
  }

  /** Gives each file the address that the server has now, for sending to its owner. */
  withCurrentUrls<Result extends object>(
    result: Result,
    owner: string,
    serverUrl: string | undefined,
    sign = false,
  ): Result {
    const { signUrls, linkMs } = this.settings;
    // The time is rounded, so that reads which follow one another give the same link.
    const step = Math.ceil(linkMs / 10);
    const expires = Math.ceil((Date.now() + linkMs) / step) * step;
    return withUrls(result, (url) => {
      const id = this.idOf(url);
      if (id === undefined) return undefined;
      const base = serverUrl ?? url.slice(0, url.indexOf(this.links.urlOf(id)));
      return sign || signUrls
        ? this.links.signedUrlOf({ id, owner }, base, expires)
        : this.links.urlOf(id, base);
    });
  }

  erase(owner: string): Promise<number> {
    return eraseFiles(this.#store, this.#storage, owner);
  }

  /** Writes that are under way are given up, and leave nothing behind. */
  override async close(): Promise<void> {
    for (const write of this.#writes.keys()) write.abort(storageFailure(new Error('The server is closing')));
    await Promise.all([this.#sweeper.stop(), ...this.#writes.values()]);
    await super.close();
  }

  async #put(
    make: () => FileBody | Promise<FileBody>,
    { signal, retry = noRetry, ...file }: PutOptions,
  ): Promise<StoredFile> {
    const { settings } = this;
    const rows = retrying(this.#store.files, retry);
    const source = file.source && hash('sha256', JSON.stringify(file.source), 'base64url');
    const earlier = source && (await rows.find('source', source));
    if (earlier && (await rows.hold(earlier.id, file.owner, HOLD_MS))) return earlier;
    if (!this.#isClaimed)
      await this.#claiming
        .run('', async () => {
          if (!this.#isClaimed) await claimStorage(this.#store, this.#storage, retry);
          this.#isClaimed = true;
        })
        .catch((error) => Promise.reject(storageFailure(error)));
    const body = await make();
    const write = new FileWrite(
      { rows, storage: this.#storage, settings, pendingMs: this.#pendingMs },
      {
        ...file,
        source,
        size: file.size ?? sizeOf(body),
        mediaType: file.mediaType || (isBlob(body) && body.type) || undefined,
        keepMs: Math.max(settings.unusedMs, source ? HOLD_MS : 0),
      },
    );
    return write.run(untilAborted(chunksOf(body), signal)).catch((error) => {
      releaseBody(body);
      throw error;
    });
  }
}

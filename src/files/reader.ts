import { A2AError } from '../protocol/errors.ts';
import { fileNotFound, inlineContentOf, parseFileUrl } from '../protocol/files.ts';
import type { Part } from '../protocol/types.ts';
import { AddressGuard, type Resolver, systemResolver } from '../push/address-guard.ts';
import type { FileReads, StoredFile } from '../store/file-store.ts';
import { noRetry, retrying } from '../store/retry.ts';
import { chunksOf, streamOf, untilAborted } from '../support/bytes.ts';
import { ForeignFiles } from './foreign.ts';
import { checkMarker } from './marker.ts';
import type { FileSettings } from './open-storage.ts';
import { readExactly, type Storage } from './storage.ts';

/** The setting that holds the name which every URL of the store's files has in it. */
export const STORE_NAME_SETTING = 'files.store';

export interface ReaderOptions {
  rows: FileReads;
  storage: Storage;
  settings: FileSettings;
  /** Absent in a store that no server of this release has opened. */
  storeName: string | undefined;
  resolve?: Resolver;
}

/** What the caller is told when a disk or a bucket fails. The cause is for the log. */
export function storageFailure(cause: unknown): A2AError {
  if (cause instanceof A2AError) return cause;
  const isFull = ['ENOSPC', 'EDQUOT'].includes((cause as NodeJS.ErrnoException).code ?? '');
  return new A2AError('UNAVAILABLE', `The file storage is ${isFull ? 'full' : 'not available'}`, { cause });
}

/** Reads the content of any part. It writes nothing, so it also serves a replay. */
export class FileReader {
  readonly #options: ReaderOptions;
  readonly #foreign: ForeignFiles;
  #hasMarker = false;

  constructor(options: ReaderOptions) {
    const { settings, resolve = systemResolver } = options;
    this.#options = options;
    this.#foreign = new ForeignFiles(new AddressGuard(settings.allow, resolve), settings.maxFileBytes);
  }

  /** The id of the file of this store that a URL names, at whatever address. */
  idOf(url: string | undefined): string | undefined {
    const name = parseFileUrl(url);
    return name?.store === this.#options.storeName ? name?.id : undefined;
  }

  /** Without `owner`, the caller must check whose the file is. */
  async find(url: string | undefined, owner?: string, retry = noRetry): Promise<StoredFile | undefined> {
    const id = this.idOf(url);
    const file = id === undefined ? undefined : await retry(() => this.#options.rows.find('id', id));
    return owner === undefined || file?.owner === owner ? file : undefined;
  }

  /** Throws if the store's files are somewhere else. */
  async checkStorage(retry = noRetry): Promise<void> {
    const { rows, storage } = this.#options;
    this.#hasMarker ||= await checkMarker(retrying(rows, retry), storage).catch((error) =>
      Promise.reject(storageFailure(error)),
    );
  }

  /** Rejects if the bytes are not there. Nothing is held open until the result is read. */
  async read({ id, size }: StoredFile, start = 0, end = size): Promise<AsyncIterable<Uint8Array>> {
    const { storage } = this.#options;
    await this.checkStorage();
    const found = await storage.sizeOf(id).catch((error) => Promise.reject(storageFailure(error)));
    if (found === size) return readExactly(storage, id, start, end);
    const cause = new Error(
      `${id} in ${storage.location} has ${found ?? 'no'} bytes, and should have ${size}`,
    );
    throw new A2AError('INTERNAL_ERROR', "The file's content is missing or damaged in the storage", {
      cause,
    });
  }

  async open(
    part: Part,
    owner: string,
    signal: AbortSignal,
    retry = noRetry,
  ): Promise<ReadableStream<Uint8Array>> {
    if (typeof part?.url !== 'string') return streamOf(chunksOf(inlineContentOf(part, 'open')));
    if (!this.idOf(part.url)) return this.#foreign.open(part.url, signal);
    const file = await this.find(part.url, owner, retry);
    if (!file) throw fileNotFound();
    await this.checkStorage(retry);
    return streamOf(untilAborted(await this.read(file), signal));
  }

  async close(): Promise<void> {
    await Promise.all([this.#foreign.close(), this.#options.storage.close()]);
  }
}

import { createHash, randomBytes } from 'node:crypto';
import { A2AError } from '../protocol/errors.ts';
import { fileTooLarge } from '../protocol/files.ts';
import type { FileStore, NewFile, StoredFile } from '../store/file-store.ts';
import type { FileSettings } from './open-storage.ts';
import { storageFailure } from './reader.ts';
import type { Storage } from './storage.ts';

/** How far a file may get ahead of the size that its caller's other writes can see. */
const REPORT_BYTES = 8 * 1024 * 1024;
const MAX_UNUSED_FILES = 10_000;

export interface WriteTarget {
  rows: FileStore;
  storage: Storage;
  settings: FileSettings;
  /** A pending file is swept away if its writer is silent for this long. */
  pendingMs: number;
}

export interface FileToWrite extends Omit<NewFile, 'id'> {
  /** If it is known, a file that is too large is refused before it is read. */
  size?: number;
  /** How long the finished file is kept if no task refers to it. */
  keepMs: number;
}

const takenAway = () => new A2AError('UNAVAILABLE', 'The file was deleted while it was being stored');

/** One file on its way into the storage. It is counted against the limits as it comes. */
export class FileWrite {
  readonly #target: WriteTarget;
  readonly #file: FileToWrite & NewFile;
  readonly #hash = createHash('sha256');
  #size = 0;
  #reported = 0;
  /** The size of the caller's other files, when it was last read. */
  #others = 0;
  #reporting: Promise<unknown> = Promise.resolve();
  /** What ended the chunks, as opposed to a failure of the storage. */
  #failure: { error: unknown } | undefined;

  constructor(target: WriteTarget, file: FileToWrite) {
    this.#target = target;
    this.#file = { ...file, id: randomBytes(16).toString('hex') };
  }

  /** Resolves once the file is durable. If it rejects, the file is gone, or left for the sweeper. */
  async run(chunks: AsyncIterable<Uint8Array>): Promise<StoredFile> {
    const { rows, storage, pendingMs } = this.#target;
    const { id, owner, keepMs, size = 0 } = this.#file;
    const { bytes, unused } = await rows.usage(owner);
    if (unused >= MAX_UNUSED_FILES)
      throw new A2AError(
        'RESOURCE_EXHAUSTED',
        `The caller is at its limit of ${MAX_UNUSED_FILES} unused uploads`,
      );
    this.#others = bytes;
    this.#checkLimits(size);
    await rows.begin(this.#file, pendingMs);
    const heartbeat = setInterval(() => this.#report().catch(() => {}), pendingMs / 3).unref();
    let mayBeFinished = false;
    try {
      await storage.write(id, this.#counted(chunks)).catch((error) => {
        throw this.#failure ? this.#failure.error : storageFailure(error);
      });
      const sha256 = this.#hash.digest('hex');
      mayBeFinished = true;
      mayBeFinished = await rows.finish(id, sha256, keepMs);
      if (!mayBeFinished) throw takenAway();
      return { ...this.#file, size: this.#size, sha256 };
    } catch (error) {
      // If only the store's reply was lost, a later attempt takes the file as whole. If not, the sweeper removes it.
      if (!mayBeFinished) await this.#cleanUp().catch(() => {});
      throw error;
    } finally {
      clearInterval(heartbeat);
    }
  }

  /** The row goes last, and it stays if the bytes cannot be removed. */
  async #cleanUp(): Promise<void> {
    const { rows, storage } = this.#target;
    const { id } = this.#file;
    // On a full disk, the store can write only once the bytes are gone.
    await rows.abandon(id).catch(() => {});
    await storage.remove(id, false);
    await rows.delete(id);
  }

  async *#counted(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    try {
      for await (const chunk of chunks) {
        this.#size += chunk.length;
        this.#checkLimits(this.#size);
        if (this.#size - this.#reported >= REPORT_BYTES) await this.#report();
        this.#hash.update(chunk);
        yield chunk;
      }
      await this.#report();
    } catch (error) {
      this.#failure = { error };
      throw error;
    }
  }

  /** The size is written before the others are read, so two writes cannot both take the last of the room. */
  #report(): Promise<void> {
    const { rows, pendingMs } = this.#target;
    const report = async () => {
      const size = this.#size;
      if (!(await rows.progress(this.#file.id, size, pendingMs))) throw takenAway();
      this.#reported = size;
      this.#others = (await rows.usage(this.#file.owner)).bytes - size;
      this.#checkLimits(size);
    };
    const reported = this.#reporting.then(report, report);
    this.#reporting = reported;
    return reported;
  }

  #checkLimits(size: number): void {
    const { maxFileBytes, maxCallerBytes } = this.#target.settings;
    if (size > maxFileBytes) throw fileTooLarge(maxFileBytes);
    if (this.#others + size > maxCallerBytes)
      throw new A2AError(
        'RESOURCE_EXHAUSTED',
        `The caller's files would pass their limit of ${maxCallerBytes} bytes`,
      );
  }
}

/** Where the bytes of files are kept, by key. The task store knows which keys exist. */
export interface Storage {
  /** For an operator. It holds no secret. */
  readonly location: string;
  /** Resolves once the bytes are durable. Until then, the key has nothing that can be read. */
  write(key: string, chunks: AsyncIterable<Uint8Array>): Promise<void>;
  /** Gives nothing if the key is missing. */
  sizeOf(key: string): Promise<number | undefined>;
  /** From `start` up to but not including `end`, which is greater. It opens nothing until it is read. */
  read(key: string, start: number, end: number): AsyncIterable<Uint8Array>;
  /** Unless the key is known to be whole, this also removes what a write that was cut off has left. */
  remove(key: string, isWhole: boolean): Promise<void>;
  close(): Promise<void>;
}

/** Throws if the bytes are not as many as the store says, so that no reader takes part of a file for all of it. */
export async function* readExactly(storage: Storage, key: string, start: number, end: number) {
  let left = end - start;
  for await (const chunk of left > 0 ? storage.read(key, start, end) : []) {
    left -= chunk.length;
    if (left < 0) break;
    yield chunk;
  }
  if (left !== 0)
    throw new Error(`The file ${key} in ${storage.location} does not have the size that it was stored with`);
}

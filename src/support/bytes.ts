/** Bytes in the forms that users hold them in. It runs in browsers too. */

/** A file's content. A Node stream is an async iterable, and text becomes UTF-8. */
export type FileBody =
  string | Uint8Array | ArrayBuffer | Blob | ReadableStream<Uint8Array> | AsyncIterable<Uint8Array | string>;

interface NodeStream {
  on?(event: 'error', listener: () => void): void;
  destroy?(): void;
}

const SLICE_BYTES = 256 * 1024;

const ignore = () => {};
const isWebStream = (body: unknown): body is ReadableStream<Uint8Array> => 'getReader' in Object(body);

export const isBlob = (body: unknown): body is Blob => body instanceof Blob;

/** Gives nothing for a stream, which can be read only once. */
export function wholeOf(body: unknown): Uint8Array | Blob | undefined {
  if (typeof body === 'string') return new TextEncoder().encode(body);
  if (body instanceof ArrayBuffer) return new Uint8Array(body);
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength);
  return isBlob(body) ? body : undefined;
}

export function sizeOf(body: FileBody): number | undefined {
  const whole = wholeOf(body);
  return isBlob(whole) ? whole.size : whole?.length;
}

/** Checks a body that will be read later. A Node stream that fails meanwhile then tells its reader, and does not end the process. */
export function acceptBody(body: unknown, method: string): FileBody {
  const isStream = isWebStream(body) || Symbol.asyncIterator in Object(body);
  if (!isStream && typeof body !== 'string' && !wholeOf(body))
    throw new TypeError(`${method} takes text, bytes, a Blob or a stream as the file's content`);
  (body as NodeStream).on?.('error', ignore);
  return body as FileBody;
}

/** Frees what a body holds, when no more of it will be read. */
export function releaseBody(body: FileBody): void {
  const release = async () => {
    if (isWebStream(body)) await body.cancel();
    else if ((body as NodeStream).destroy) (body as NodeStream).destroy?.();
    else if (typeof body === 'object' && Symbol.asyncIterator in body)
      await body[Symbol.asyncIterator]().return?.();
  };
  release().catch(ignore);
}

/** Uses a reader, because Safari cannot iterate over a stream. */
export async function* chunksOfStream(body: ReadableStream<Uint8Array> | null): AsyncGenerator<Uint8Array> {
  const reader = body?.getReader();
  if (!reader) return;
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value;
  } finally {
    reader.cancel().catch(ignore);
  }
}

export async function* chunksOf(body: FileBody): AsyncGenerator<Uint8Array> {
  const whole = wholeOf(body);
  if (whole instanceof Uint8Array) {
    for (let at = 0; at < whole.length; at += SLICE_BYTES) yield whole.subarray(at, at + SLICE_BYTES);
    return;
  }
  const source = whole?.stream() ?? body;
  for await (const chunk of isWebStream(source)
    ? chunksOfStream(source)
    : (source as AsyncIterable<unknown>)) {
    const bytes = wholeOf(chunk);
    if (!(bytes instanceof Uint8Array)) throw new TypeError("A file's stream must give bytes or text");
    if (bytes.length > 0) yield bytes;
  }
}

/** Reads nothing ahead of its reader. `release` runs if the reader cancels. */
export function streamOf(chunks: AsyncIterable<Uint8Array>, release = ignore): ReadableStream<Uint8Array> {
  const iterator = chunks[Symbol.asyncIterator]();
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const next = await iterator.next();
        if (next.done) controller.close();
        else controller.enqueue(next.value);
      },
      cancel() {
        release();
        iterator.return?.().catch(ignore);
      },
    },
    { highWaterMark: 0 },
  );
}

/** Throws as soon as `signal` aborts, even while the source is silent. */
export async function* untilAborted<Item>(
  source: AsyncIterable<Item>,
  signal: AbortSignal,
): AsyncGenerator<Item> {
  const iterator = source[Symbol.asyncIterator]();
  let fail: (reason: unknown) => void = ignore;
  const onAbort = () => fail(signal.reason);
  signal.addEventListener('abort', onAbort);
  try {
    for (;;) {
      signal.throwIfAborted();
      const next = await new Promise<IteratorResult<Item>>((resolve, reject) => {
        fail = reject;
        iterator.next().then(resolve, reject);
      });
      if (next.done) return;
      yield next.value;
    }
  } finally {
    signal.removeEventListener('abort', onAbort);
    iterator.return?.().catch(ignore);
  }
}

export function fromBase64(base64: string): Uint8Array<ArrayBuffer> {
  const text = atob(base64.replaceAll('-', '+').replaceAll('_', '/'));
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

/** Gives nothing, and stops reading, once there are more than `limit` bytes. */
export async function toBase64(
  chunks: AsyncIterable<Uint8Array>,
  limit: number,
): Promise<string | undefined> {
  let text = '';
  for await (const chunk of chunks) {
    if (text.length + chunk.length > limit) return undefined;
    for (let at = 0; at < chunk.length; at += 8192)
      text += String.fromCharCode(...chunk.subarray(at, at + 8192));
  }
  return btoa(text);
}

import { messageOf, quote } from '../protocol/errors.ts';
import { fileTooLarge } from '../protocol/files.ts';
import { type AddressGuard, RefusedAddress } from '../push/address-guard.ts';
import { chunksOfStream, streamOf } from '../support/bytes.ts';
import { LazyConnections } from '../support/lazy-connections.ts';
import { USER_AGENT } from '../support/product.ts';
import { parseHttpUrl } from '../support/urls.ts';

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
const SILENCE_MS = 60_000;

/** Names only the origin, since the rest of a URL may be a secret. */
function cannotOpen({ origin }: URL, error: unknown): Error {
  const cause = error instanceof TypeError && error.cause ? error.cause : error;
  const why =
    cause instanceof RefusedAddress
      ? 'its address is not public, and files.allow does not list it'
      : messageOf(cause);
  return new Error(`Cannot open the file at ${origin}: ${why}`);
}

/** Fetches URLs that callers name. Every hop goes through the address guard, with no credentials. */
export class ForeignFiles {
  readonly #maxBytes: number;
  readonly #connections: LazyConnections;

  constructor(guard: AddressGuard, maxBytes: number) {
    this.#maxBytes = maxBytes;
    this.#connections = new LazyConnections({ guard, headersTimeout: SILENCE_MS, bodyTimeout: SILENCE_MS });
  }

  async open(address: string, signal: AbortSignal): Promise<ReadableStream<Uint8Array>> {
    let url = parseHttpUrl(address);
    for (let hops = 0; url && !url.username && !url.password; hops++) {
      const { status, headers, body } = await this.#get(url, signal);
      const release = () => void body?.cancel().catch(() => {});
      const isTooLarge = Number(headers.get('content-length')) > this.#maxBytes;
      if (status === 200 && !isTooLarge)
        return streamOf(this.#read(body as ReadableStream<Uint8Array>, url, signal), release);
      release();
      if (status === 200) throw fileTooLarge(this.#maxBytes);
      const location = REDIRECTS.includes(status) && headers.get('location');
      if (!location) throw cannotOpen(url, `it answered with HTTP status ${status}`);
      if (hops === MAX_REDIRECTS) throw cannotOpen(url, `it redirects more than ${MAX_REDIRECTS} times`);
      url = parseHttpUrl(location, url);
    }
    const start = quote(url?.origin ?? address.split(/(?<=:)/)[0] ?? '');
    throw new Error(`Cannot open ${start}: a file's URL must be http:// or https://, with no password in it`);
  }

  close(): Promise<void> {
    return this.#connections.destroy();
  }

  async #get(url: URL, signal: AbortSignal) {
    try {
      const { undici, dispatcher } = await this.#connections.open(url);
      return await undici.fetch(url, {
        redirect: 'manual',
        headers: { 'user-agent': USER_AGENT },
        dispatcher,
        signal,
      });
    } catch (error) {
      throw signal.aborted ? signal.reason : cannotOpen(url, error);
    }
  }

  async *#read(body: ReadableStream<Uint8Array>, url: URL, signal: AbortSignal) {
    let size = 0;
    try {
      for await (const chunk of chunksOfStream(body)) {
        size += chunk.length;
        if (size > this.#maxBytes) break;
        yield chunk;
      }
    } catch (error) {
      throw signal.aborted ? signal.reason : cannotOpen(url, error);
    }
    if (size > this.#maxBytes) throw fileTooLarge(this.#maxBytes);
  }
}

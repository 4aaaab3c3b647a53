import { peerError } from '../bindings/peer-error.ts';
import { readText } from '../bindings/read-body.ts';
import type { HttpRequest, HttpResponse, SendHttp } from '../bindings/transport.ts';
import { A2AError, invalidResponse, markAsRemoteError } from '../protocol/errors.ts';
import {
  describedBy,
  type FileDescription,
  type FilesParams,
  filePathOf,
  fileTooLarge,
  inlineContentOf,
  MAX_INLINE_BYTES,
  parseFileUrl,
} from '../protocol/files.ts';
import type { Part } from '../protocol/types.ts';
import {
  acceptBody,
  chunksOf,
  type FileBody,
  isBlob,
  releaseBody,
  sizeOf,
  streamOf,
  toBase64,
  untilAborted,
  wholeOf,
} from '../support/bytes.ts';
import { isRecord, parseJson } from '../support/json.ts';
import { describeUrl, parseHttpUrl } from '../support/urls.ts';
import type { Credentials } from './credentials.ts';
import type { CallOptions } from './options.ts';

interface RemoteFilesOptions {
  /** Absent if the card does not have the files extension. */
  params: FilesParams | undefined;
  send: SendHttp;
  credentials: Credentials;
  idleTimeoutMs: number;
  /** Sent with every request. */
  headers?: Record<string, string>;
  /** For files that the agent serves without the extension. */
  locateOthers?(url: string): string | undefined;
}

type UploadOptions = FileDescription & CallOptions;

const MAX_ANSWER_LENGTH = 64 * 1024;

async function jsonIn({ chunks }: HttpResponse): Promise<unknown> {
  return parseJson(await readText(chunks, MAX_ANSWER_LENGTH).catch(() => ''));
}

async function urlIn(response: HttpResponse): Promise<string> {
  const answer = parseJson(await readText(response.chunks, MAX_ANSWER_LENGTH));
  if (isRecord(answer) && typeof answer.url === 'string' && parseHttpUrl(answer.url)) return answer.url;
  throw invalidResponse("The agent's answer does not have the file's URL");
}

/** A remote agent's files. They travel over HTTP, whichever binding carries the messages. */
export class RemoteFiles {
  readonly #options: RemoteFilesOptions;

  constructor(options: RemoteFilesOptions) {
    this.#options = options;
  }

  get takesUploads(): boolean {
    return this.#options.params?.uploadUrl !== undefined;
  }

  with(changes: Partial<RemoteFilesOptions>): RemoteFiles {
    return new RemoteFiles({ ...this.#options, ...changes });
  }

  /** Where the agent now serves a file that it stores, whatever address the URL has. Gives nothing for any other URL. */
  locate(url: string): string | undefined {
    const name = parseFileUrl(url);
    const [, server, store] = /^(.*)\/files\/(\w+)$/.exec(this.#options.params?.downloadUrl ?? '') ?? [];
    // An agent whose store is in memory gets a new one when it restarts, while our card is still the old one.
    const isStored = name && server && (name.store === store || url.startsWith(server + filePathOf(name)));
    return isStored
      ? server + filePathOf(name) + (/\?[^#]*/.exec(url)?.[0] ?? '')
      : this.#options.locateOthers?.(url);
  }

  async upload(body: FileBody, options: UploadOptions & { size?: number } = {}): Promise<Part> {
    acceptBody(body, 'upload');
    const { filename = isBlob(body) ? (body as File).name : undefined, signal } = options;
    const description = { filename, mediaType: options.mediaType ?? (isBlob(body) ? body.type : undefined) };
    try {
      if (this.takesUploads)
        return describedBy({ url: await this.#post(body, { ...options, ...description }) }, description);
      const raw = await toBase64(
        signal ? untilAborted(chunksOf(body), signal) : chunksOf(body),
        MAX_INLINE_BYTES,
      );
      if (raw !== undefined) return describedBy({ raw }, description);
      const message = `The agent takes no uploads, and a message can hold a file of only ${MAX_INLINE_BYTES} bytes. Send a URL that the agent can fetch`;
      throw new A2AError('REQUEST_TOO_LARGE', message);
    } catch (error) {
      releaseBody(body);
      throw markAsRemoteError(error);
    }
  }

  async download(part: Part, { signal }: CallOptions = {}): Promise<ReadableStream<Uint8Array>> {
    if (typeof part?.url !== 'string') return streamOf(chunksOf(inlineContentOf(part, 'download')));
    const url = parseHttpUrl(this.locate(part.url) ?? part.url);
    if (!url) throw new TypeError("The file's address is not an http:// or https:// URL");
    const stop = new AbortController();
    const response = await this.#request(() => ({
      method: 'GET',
      url: url.href,
      signal: signal ? AbortSignal.any([signal, stop.signal]) : stop.signal,
    }));
    return streamOf(response.bytes, () => stop.abort());
  }

  async signedUrl(
    part: Part,
    { expiresInMs, signal }: CallOptions & { expiresInMs?: number } = {},
  ): Promise<string> {
    const url = parseHttpUrl(this.locate(part?.url ?? '') ?? '');
    if (!url) throw new TypeError('signedUrl takes a part that names a file which this agent stores');
    url.pathname += '/link';
    url.search = expiresInMs === undefined ? '' : `expiresInMs=${expiresInMs}`;
    return urlIn(await this.#request(() => ({ method: 'POST', url: url.href, signal })));
  }

  async #post(
    body: FileBody,
    { signal, size = sizeOf(body), ...description }: UploadOptions & { size?: number },
  ) {
    const { params, credentials, idleTimeoutMs } = this.#options;
    const url = parseHttpUrl(params?.uploadUrl ?? '');
    if (!url) throw invalidResponse("The card's address for uploads is not an http:// or https:// URL");
    if (credentials.withheldFrom(url)) {
      const message = `The card takes uploads at another origin, ${url.origin}. Credentials go there only if it is in trustedOrigins`;
      throw new A2AError('UNTRUSTED_ORIGIN', message);
    }
    if ((size ?? 0) > Number(params?.maxFileBytes)) throw fileTooLarge(Number(params?.maxFileBytes));
    for (const [name, value] of Object.entries(describedBy({}, description)))
      url.searchParams.set(name, value);

    // An error of the body, or an agent that stops reading, ends the request with its own reason.
    const stop = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const silent = () => stop.abort(new A2AError('TIMEOUT', `The agent was silent for ${idleTimeoutMs} ms`));
    async function* watched() {
      try {
        for await (const chunk of untilAborted(chunksOf(body), stop.signal)) {
          timer = setTimeout(silent, idleTimeoutMs);
          yield chunk;
          clearTimeout(timer);
        }
        timer = setTimeout(silent, idleTimeoutMs);
      } catch (error) {
        stop.abort(error);
        throw error;
      }
    }
    const whole = wholeOf(body);
    const request = () => ({
      method: 'POST',
      url: url.href,
      // A framework in front of the agent would parse a body of a type that it knows.
      headers: { 'content-type': 'application/octet-stream' },
      upload: { chunks: watched(), whole, size },
      signal: signal ? AbortSignal.any([signal, stop.signal]) : stop.signal,
      noIdleTimeout: true,
      followRedirects: false,
    });
    try {
      return await urlIn(await this.#request(request, whole !== undefined));
    } finally {
      stop.abort();
      clearTimeout(timer);
    }
  }

  /** A request that an old token has failed is made once more, if it can be. */
  async #request(make: () => HttpRequest, mayRepeat = true): Promise<HttpResponse> {
    const { send, credentials, headers } = this.#options;
    const request = make();
    const response = await send({ ...request, headers: { ...headers, ...request.headers } }).catch((error) =>
      Promise.reject(markAsRemoteError(error)),
    );
    const { status } = response;
    if (status === 200 || status === 201) return response;
    const answer = await jsonIn(response);
    const unexplained = { message: `${describeUrl(response.url)} answered with HTTP status ${status}` };
    const error = peerError(isRecord(answer) ? answer : unexplained, response);
    if (credentials.trusts(new URL(response.url)) && credentials.renewAfter(error) && mayRepeat)
      return this.#request(make, false);
    throw markAsRemoteError(error);
  }
}

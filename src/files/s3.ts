import { setTimeout as sleep } from 'node:timers/promises';
import { AwsV4Signer } from 'aws4fetch';
import { request } from 'undici/index.js';
import { Connections } from '../support/connections.ts';
import { hash } from '../support/hash.ts';
import { USER_AGENT } from '../support/product.ts';
import type { Storage } from './storage.ts';

export interface S3Settings {
  endpoint: string;
  bucket: string;
  prefix: string;
  region: string;
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

interface S3Request {
  query?: Record<string, string>;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  /** A 404 is an answer, and not an error. */
  mayBeMissing?: boolean;
}

const MIN_PART_BYTES = 8 * 1024 * 1024;
const MAX_PARTS = 10_000;
const ATTEMPTS = 4;
const SILENCE_MS = 60_000;

/** The values that are read here are ids and codes, which hold no markup. */
const valuesIn = (xml: string, tag: string) =>
  [...xml.matchAll(new RegExp(`<${tag}>([^<]*)</${tag}>`, 'g'))].map(([, value]) => value as string);

/** Each part but the last is full, and the last may be empty. All share one buffer, which bounds a write's memory. */
async function* partsOf(chunks: AsyncIterable<Uint8Array>, size: number): AsyncGenerator<Uint8Array> {
  const buffer = Buffer.allocUnsafeSlow(size);
  let used = 0;
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; ) {
      const taken = chunk.subarray(at, at + size - used);
      buffer.set(taken, used);
      at += taken.length;
      used = (used + taken.length) % size;
      if (used === 0) yield buffer;
    }
  }
  yield buffer.subarray(0, used);
}

/** A bucket of S3 or of a compatible server, addressed by path. */
export class S3Storage implements Storage {
  readonly location: string;
  readonly #settings: S3Settings;
  readonly #bucketUrl: string;
  readonly #partBytes: number;
  readonly #signingKeys = new Map<string, ArrayBuffer>();
  readonly #connections = new Connections({ headersTimeout: SILENCE_MS, bodyTimeout: SILENCE_MS });

  constructor(settings: S3Settings, maxFileBytes: number) {
    this.#settings = settings;
    this.#bucketUrl = `${settings.endpoint.replace(/\/+$/, '')}/${settings.bucket}`;
    this.location = `${this.#bucketUrl}/${settings.prefix}`;
    this.#partBytes = Math.max(MIN_PART_BYTES, Math.ceil(maxFileBytes / MAX_PARTS));
  }

  async write(key: string, chunks: AsyncIterable<Uint8Array>): Promise<void> {
    const url = this.location + key;
    let uploadId: string | undefined;
    const parts: string[] = [];
    for await (const body of partsOf(chunks, this.#partBytes)) {
      if (!uploadId && body.length < this.#partBytes) return void (await this.#call('PUT', url, { body }));
      if (body.length === 0) continue;
      uploadId ??= valuesIn((await this.#call('POST', url, { query: { uploads: '' } })).xml, 'UploadId')[0];
      if (!uploadId) throw new Error('S3 began a multipart upload, and gave no UploadId');
      const partNumber = String(parts.length + 1);
      const { headers } = await this.#call('PUT', url, { query: { partNumber, uploadId }, body });
      parts.push(`<Part><PartNumber>${partNumber}</PartNumber><ETag>${headers.etag}</ETag></Part>`);
    }
    const body = `<CompleteMultipartUpload>${parts.join('')}</CompleteMultipartUpload>`;
    const { xml } = await this.#call('POST', url, { query: { uploadId: uploadId as string }, body });
    // This request can fail after its status has been sent.
    if (!xml.includes('</CompleteMultipartUploadResult>'))
      throw new Error(`S3 did not complete a multipart upload: ${valuesIn(xml, 'Code')}`);
  }

  async sizeOf(key: string): Promise<number | undefined> {
    const { statusCode, headers } = await this.#call('HEAD', this.location + key, { mayBeMissing: true });
    return statusCode === 404 ? undefined : Number(headers['content-length']);
  }

  async *read(key: string, start: number, end: number): AsyncGenerator<Uint8Array> {
    const headers = { range: `bytes=${start}-${end - 1}` };
    const { statusCode, body } = await this.#send('GET', this.location + key, { headers });
    if (statusCode === 206 || start === 0) return yield* body;
    body.destroy();
    throw new Error('S3 did not answer with the range that it was asked for');
  }

  async remove(key: string, isWhole: boolean): Promise<void> {
    const url = this.location + key;
    if (!isWhole) {
      const query = { uploads: '', prefix: this.#settings.prefix + key };
      for (const uploadId of valuesIn((await this.#call('GET', this.#bucketUrl, { query })).xml, 'UploadId'))
        await this.#call('DELETE', url, { query: { uploadId }, mayBeMissing: true });
    }
    await this.#call('DELETE', url, { mayBeMissing: true });
  }

  close(): Promise<void> {
    return this.#connections.destroy();
  }

  async #call(method: string, url: string, given: S3Request) {
    const { statusCode, headers, body } = await this.#send(method, url, given);
    return { statusCode, headers, xml: await body.text() };
  }

  /** Tries again after a lost connection or a fault of the server. The body's hash is signed, so S3 checks it. */
  async #send(method: string, url: string, { query, headers, body, mayBeMissing }: S3Request) {
    const target = new URL(url);
    target.search = String(new URLSearchParams(query));
    const signer = {
      ...this.#settings,
      service: 's3',
      cache: this.#signingKeys,
      url: target.href,
      method,
      headers: { ...headers, 'x-amz-content-sha256': hash('sha256', body ?? '') },
    };
    for (let attempt = 1; ; await sleep(100 * 2 ** attempt++)) {
      const signed = Object.fromEntries((await new AwsV4Signer(signer).sign()).headers);
      const response = await request(target, {
        method,
        headers: { ...signed, 'user-agent': USER_AGENT },
        body,
        dispatcher: this.#connections.dispatcherFor(target),
      }).catch((error) =>
        attempt < ATTEMPTS && !this.#connections.destroyed ? undefined : Promise.reject(error),
      );
      if (!response) continue;
      const { statusCode } = response;
      response.body.on('error', () => {});
      if (statusCode < 300 || (statusCode === 404 && mayBeMissing)) return response;
      const code = valuesIn(await response.body.text(), 'Code');
      if (attempt >= ATTEMPTS || (statusCode < 500 && statusCode !== 429))
        throw new Error(`S3 answered ${method} ${url} with HTTP status ${statusCode} ${code}`.trim());
    }
  }
}

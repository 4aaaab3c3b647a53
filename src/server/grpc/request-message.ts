import type { Http2Stream } from 'node:http2';
import type { ServerDuplexStream } from '@grpc/grpc-js';
import { A2AError } from '../../protocol/errors.ts';
import { FREE_BYTES, type MeteredBody, type RequestBudget } from '../access/request-budget.ts';

/** A message begins with a flag for compression, and four bytes for its length. */
const PREFIX_BYTES = 5;

/** Reads the one message of a call, as the server's budget has room for it. It must be released. */
export class RequestMessage {
  readonly #stream: ServerDuplexStream<Buffer, Buffer>;
  #body: MeteredBody | undefined;

  constructor(stream: ServerDuplexStream<Buffer, Buffer>) {
    this.#stream = stream;
  }

  read(budget: RequestBudget): Promise<Buffer> {
    const stream = this.#stream;
    return new Promise((resolve, reject) => {
      const missing = () => reject(new A2AError('INVALID_REQUEST', 'The call has no request message'));
      if (stream.destroyed) return missing();
      this.#meter(budget, reject);
      stream.once('end', missing).once('close', missing);
      stream.once('data', (bytes) => {
        stream.off('end', missing).off('close', missing).pause();
        this.#body?.end();
        resolve(bytes);
      });
    });
  }

  release(): void {
    this.#body?.release();
    // It would keep the message in memory for as long as the call lasts.
    this.#body = undefined;
  }

  readonly #count = ({ length }: Buffer) => this.#body?.add(length);

  /** grpc-js shows a message only once it is whole, so this watches and pauses the HTTP/2 stream under it. */
  #meter(budget: RequestBudget, refuse: (error: A2AError) => void): void {
    const frames = (this.#stream as object as { call?: { stream?: Http2Stream } }).call?.stream;
    let start: Buffer | undefined;
    const readPrefix = (chunk: Buffer) => {
      start = start ? Buffer.concat([start, chunk]) : chunk;
      if (!frames || start.length < PREFIX_BYTES) return;
      frames.off('data', readPrefix);
      const size = PREFIX_BYTES + start.readUInt32BE(1);
      if (size <= FREE_BYTES) return;
      this.#body = budget.meter(frames, size, refuse);
      this.#body.add(start.length);
      frames.on('data', this.#count);
    };
    frames?.on('data', readPrefix);
  }
}

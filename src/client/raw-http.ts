import type { Upload } from '../bindings/transport.ts';
import { chunksOfStream, streamOf } from '../support/bytes.ts';

interface RawRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string;
  upload?: Upload;
  signal: AbortSignal;
}

export interface RawResponse {
  status: number;
  headers: Pick<Headers, 'get'>;
  /** Leaving its loop frees the connection. */
  body: AsyncIterable<Uint8Array>;
}

/** One HTTP exchange. It follows no redirect, and has no time limit once it is connected. */
export type RawHttp = (request: RawRequest) => Promise<RawResponse>;

export function overFetch(fetcher: typeof fetch): RawHttp {
  return async ({ url, upload, ...init }) => {
    const file = upload && { body: (upload.whole as BodyInit) ?? streamOf(upload.chunks), duplex: 'half' };
    const { status, headers, body } = await fetcher(url, { ...init, ...file, redirect: 'manual' });
    return { status, headers, body: chunksOfStream(body) };
  };
}

interface RawRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string;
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

/** Uses a reader, because Safari cannot iterate over a stream. */
export async function* chunksOf(body: ReadableStream<Uint8Array> | null): AsyncGenerator<Uint8Array> {
  const reader = body?.getReader();
  if (!reader) return;
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}

export function overFetch(fetcher: typeof fetch): RawHttp {
  return async ({ url, ...init }) => {
    const { status, headers, body } = await fetcher(url, { ...init, redirect: 'manual' });
    return { status, headers, body: chunksOf(body) };
  };
}

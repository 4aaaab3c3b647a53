import { overFetch, type RawHttp } from './raw-http.ts';

/** A browser keeps its own time limit for connecting. */
export async function platformHttp(): Promise<RawHttp> {
  // A page is not told why a request failed.
  const hinted = (cause: unknown) =>
    cause instanceof TypeError
      ? new Error(`${cause.message}. The agent may be down, or may not allow this page's origin (CORS)`, {
          cause,
        })
      : cause;
  return overFetch(async (url, init) => {
    // Most browsers cannot send a stream. They keep a large Blob on disk.
    const body = init?.body instanceof ReadableStream ? await new Response(init.body).blob() : init?.body;
    return fetch(url, { ...init, body }).catch((error) => Promise.reject(hinted(error)));
  });
}

export const platformGrpc = undefined;

export const platformIsDuplex = false;

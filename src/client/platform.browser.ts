import { overFetch, type RawHttp } from './raw-http.ts';

/** A browser keeps its own time limit for connecting. */
export async function platformHttp(): Promise<RawHttp> {
  return overFetch(fetch);
}

export const platformGrpc = undefined;

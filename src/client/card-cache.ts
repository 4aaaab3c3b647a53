import { LRUCache } from 'lru-cache';
import type { HttpResponse } from '../bindings/transport.ts';

export interface CachedCard {
  /** The address that answered. */
  url: string;
  /** The address that was asked, before redirects. */
  askedUrl: string;
  text: string;
  etag: string | undefined;
  freshUntil: number;
}

/** Shared by every client in the process. A key holds the credentials, as a card may depend on them. */
export const cardCache = new LRUCache<string, CachedCard>({
  max: 500,
  maxSize: 16 * 1024 * 1024,
  sizeCalculation: ({ text }) => text.length + 1,
});

/** Until when an answer may be used without asking again, or `undefined` if it must not be kept. */
export function freshUntil({ headers }: HttpResponse): number | undefined {
  const directives = headers.get('cache-control')?.toLowerCase() ?? '';
  if (directives.includes('no-store')) return undefined;
  const maxAge = directives.includes('no-cache')
    ? 0
    : Number(/(?:^|[\s,])max-age="?(\d+)/.exec(directives)?.[1] ?? 0);
  return Date.now() + (maxAge - (Number(headers.get('age')) || 0)) * 1000;
}

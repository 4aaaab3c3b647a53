import { hash } from 'node:crypto';
import fresh from 'fresh';
import { LRUCache } from 'lru-cache';
import type { Mount } from './answer-call.ts';
import type { Exchange, HttpReply } from './exchange.ts';
import { refuseWebPages } from './origins.ts';

/** The public card, with the headers that let it be cached. Its ETag depends on its content alone. */
export function cardAnswerer({ core, endpoint, baseUrl }: Mount): (http: Exchange) => HttpReply {
  const lastModified = new Date().toUTCString();
  const documents = new LRUCache<string, { body: string; etag: string }>({
    max: 16,
    memoMethod(base) {
      const body = JSON.stringify(endpoint.publicCard(base));
      return { body, etag: `"${hash('sha256', body, 'base64url')}"` };
    },
  });

  return (http) => {
    if (!core.authenticator.enabled) refuseWebPages(http, core.settings);
    const { body, etag } = documents.memo(baseUrl(http));
    const headers = {
      etag,
      'last-modified': lastModified,
      'cache-control': `public, max-age=${core.settings.cardMaxAgeSeconds}`,
    };
    // fetch() adds `Cache-Control: no-cache` to a conditional request, which `fresh` would take for a reload.
    const conditions = {
      'if-none-match': http.header('if-none-match'),
      'if-modified-since': http.header('if-modified-since'),
    };
    if (fresh(conditions, headers)) return { status: 304, headers };
    return { status: 200, headers: { ...headers, 'content-type': 'application/json' }, body };
  };
}

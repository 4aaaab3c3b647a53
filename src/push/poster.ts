import { Readable } from 'node:stream';
import { DELIVERY_ID_HEADER, TOKEN_HEADERS } from '../protocol/push-headers.ts';
import { LazyConnections } from '../support/lazy-connections.ts';
import { USER_AGENT } from '../support/product.ts';
import type { AddressGuard } from './address-guard.ts';
import type { WebhookTarget } from './sealer.ts';

interface Post {
  target: WebhookTarget;
  deliveryId: string;
  contentType: string;
  body: string | AsyncIterable<string>;
  signal: AbortSignal;
}

/** Posts to webhooks through the address guard. It follows no redirect. */
export class Poster {
  readonly #connections: LazyConnections;

  constructor(guard: AddressGuard) {
    this.#connections = new LazyConnections({ guard });
  }

  /** Rejects unless the answer is a 2xx. */
  async post({ target, deliveryId, contentType, body, signal }: Post): Promise<void> {
    const { url, token, authentication } = target;
    const headers = {
      'user-agent': USER_AGENT,
      'content-type': contentType,
      [DELIVERY_ID_HEADER]: deliveryId,
      ...(token && Object.fromEntries(TOKEN_HEADERS.map((name) => [name, token]))),
      ...(authentication?.credentials && {
        authorization: `${authentication.scheme} ${authentication.credentials}`,
      }),
    };
    const { undici, dispatcher } = await this.#connections.open(new URL(url));
    const response = await undici.request(url, {
      method: 'POST',
      headers,
      body: typeof body === 'string' ? body : Readable.from(body, { objectMode: false }),
      signal,
      dispatcher,
    });
    await response.body.dump().catch(() => {});
    if (response.statusCode >= 300) throw new Error(`answered with HTTP status ${response.statusCode}`);
  }

  close(): Promise<void> {
    return this.#connections.destroy();
  }
}

import { Agent, request } from 'undici/index.js';
import { DELIVERY_ID_HEADER, TOKEN_HEADERS } from '../protocol/push-headers.ts';
import type { AddressGuard } from './address-guard.ts';
import type { WebhookTarget } from './sealer.ts';

interface Post {
  target: WebhookTarget;
  deliveryId: string;
  contentType: string;
  body: string;
  signal: AbortSignal;
}

/** Posts to webhooks through the address guard. It follows no redirect and uses no proxy. */
export class Poster {
  readonly #guard: AddressGuard;
  readonly #dispatcher: Agent;

  constructor(guard: AddressGuard) {
    this.#guard = guard;
    this.#dispatcher = new Agent({ connect: { lookup: guard.lookup } });
  }

  /** Rejects unless the answer is a 2xx. */
  async post({ target, deliveryId, contentType, body, signal }: Post): Promise<void> {
    const { url, token, authentication } = target;
    this.#guard.checkLiteral(new URL(url).hostname);
    const headers = {
      'content-type': contentType,
      [DELIVERY_ID_HEADER]: deliveryId,
      ...(token && Object.fromEntries(TOKEN_HEADERS.map((name) => [name, token]))),
      ...(authentication?.credentials && {
        authorization: `${authentication.scheme} ${authentication.credentials}`,
      }),
    };
    const response = await request(url, {
      method: 'POST',
      headers,
      body,
      signal,
      dispatcher: this.#dispatcher,
    });
    await response.body.dump().catch(() => {});
    if (response.statusCode >= 300) throw new Error(`answered with HTTP status ${response.statusCode}`);
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}

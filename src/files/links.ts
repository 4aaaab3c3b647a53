import { createHmac, timingSafeEqual } from 'node:crypto';
import { filePathOf } from '../protocol/files.ts';

export const LINK_KEY_SETTING = 'files.linkKey';
export const MAX_LINK_MS = 7 * 24 * 3600_000;

/** The URLs of one store's files. A signature covers the owner, so a link that is made for anyone else opens nothing. */
export class Links {
  readonly storeName: string;
  readonly #key: string;

  constructor(storeName: string, key: string) {
    this.storeName = storeName;
    this.#key = key;
  }

  /** Without the server's address, the URL is only a path. */
  urlOf(id: string, serverUrl = ''): string {
    return serverUrl + filePathOf({ store: this.storeName, id });
  }

  /** `expires` is in epoch milliseconds. */
  signedUrlOf(
    { id, owner }: { id: string; owner: string },
    serverUrl: string | undefined,
    expires: number,
  ): string {
    return `${this.urlOf(id, serverUrl)}?expires=${expires}&signature=${this.#sign(id, owner, String(expires))}`;
  }

  isValid({ id, owner }: { id: string; owner: string }, query: URLSearchParams): boolean {
    const expires = query.get('expires') ?? '';
    const [given, right] = [
      Buffer.from(query.get('signature') ?? ''),
      Buffer.from(this.#sign(id, owner, expires)),
    ];
    return given.length === right.length && timingSafeEqual(given, right) && Number(expires) > Date.now();
  }

  #sign(...fields: string[]): string {
    return createHmac('sha256', this.#key).update(JSON.stringify(fields)).digest('base64url');
  }
}

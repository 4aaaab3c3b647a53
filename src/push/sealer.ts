import { CompactEncrypt, compactDecrypt } from 'jose';
import { A2AError } from '../protocol/errors.ts';
import type { TaskPushNotificationConfig } from '../protocol/types.ts';
import { hash } from '../support/hash.ts';

export type WebhookTarget = Pick<TaskPushNotificationConfig, 'url' | 'token' | 'authentication'>;

/** A webhook's address and secrets as they are stored: JSON, or with a key, a JWE of it. The first key encrypts. */
export class Sealer {
  readonly #keys: Uint8Array[];

  constructor(secrets: string[]) {
    this.#keys = secrets.map((secret) => hash('sha256', secret, 'buffer'));
  }

  async seal({ url, token, authentication }: WebhookTarget): Promise<string> {
    const json = JSON.stringify({ url, token, authentication });
    const [key] = this.#keys;
    if (!key) return json;
    return new CompactEncrypt(Buffer.from(json))
      .setProtectedHeader({ alg: 'dir', enc: 'A256GCM' })
      .encrypt(key);
  }

  async open(stored: string): Promise<WebhookTarget> {
    if (stored.startsWith('{')) return JSON.parse(stored);
    const { plaintext } = await Promise.any(this.#keys.map((key) => compactDecrypt(stored, key))).catch(
      () => {
        throw new A2AError(
          'INTERNAL_ERROR',
          'The webhook was encrypted with a key that push.encryptionKeys does not have',
        );
      },
    );
    return JSON.parse(Buffer.from(plaintext).toString());
  }
}

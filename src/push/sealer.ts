import { CompactEncrypt, compactDecrypt } from 'jose';
import { A2AError } from '../protocol/errors.ts';
import type { TaskPushNotificationConfig } from '../protocol/types.ts';
import { hash } from '../support/hash.ts';

export type WebhookTarget = Pick<TaskPushNotificationConfig, 'url' | 'token' | 'authentication'>;

/** Holds a generated secret. It is read when needed, so a file that has been put back needs no restart. */
export interface KeyFile {
  read(): string | undefined;
  readOrCreate(): string;
}

const keyOf = (secret: string) => hash('sha256', secret, 'buffer');

async function decrypt(stored: string, secret: string | undefined): Promise<WebhookTarget> {
  if (secret === undefined) throw new Error('There is no key');
  return JSON.parse(Buffer.from((await compactDecrypt(stored, keyOf(secret))).plaintext).toString());
}

/**
 * A webhook's address and secrets as they are stored: JSON, or with a key, a JWE of it. The first secret encrypts, or
 * if there is none, the key file's. Any of them decrypts.
 */
export class Sealer {
  readonly #secrets: string[];
  readonly #file: KeyFile | undefined;
  readonly #onNoKey: ((error: unknown) => void) | undefined;
  /** The file's secret, as it was last read. */
  #generated: string | undefined;

  /** `onNoKey` is called when a webhook is stored in clear because the key file cannot be made. */
  constructor(secrets: string[], file?: KeyFile, onNoKey?: (error: unknown) => void) {
    this.#secrets = secrets;
    this.#file = file;
    this.#onNoKey = onNoKey;
  }

  async seal({ url, token, authentication }: WebhookTarget): Promise<string> {
    const json = JSON.stringify({ url, token, authentication });
    const secret = this.#secrets[0] ?? this.#secretOnDisk();
    if (!secret) return json;
    return new CompactEncrypt(Buffer.from(json))
      .setProtectedHeader({ alg: 'dir', enc: 'A256GCM' })
      .encrypt(keyOf(secret));
  }

  async open(stored: string): Promise<WebhookTarget> {
    if (stored.startsWith('{')) return JSON.parse(stored);
    try {
      return await Promise.any(
        [...this.#secrets, this.#generated].map((secret) => decrypt(stored, secret)),
      ).catch(() => {
        this.#generated = this.#file?.read();
        return decrypt(stored, this.#generated);
      });
    } catch {
      throw new A2AError(
        'INTERNAL_ERROR',
        "The webhook was encrypted with a key that push.encryptionKeys does not have, nor the store's .key file",
      );
    }
  }

  /** It is not taken from memory, since nothing may be encrypted with a key that a restart would not find. */
  #secretOnDisk(): string | undefined {
    try {
      return this.#file?.readOrCreate();
    } catch (error) {
      this.#onNoKey?.(error);
      return undefined;
    }
  }
}

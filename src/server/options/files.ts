import { createPublicKey, type JsonWebKey } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { JWK } from 'jose';
import { messageOf } from '../../protocol/errors.ts';
import { publicFieldsOf } from '../../protocol/signing/public-key.ts';
import { importSigningKey, type SigningKey } from '../../protocol/signing/sign-card.ts';
import { isRecord, parseJson } from '../../support/json.ts';

/** The text of a file that an option names. */
export function readTextFile(file: string, what: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (cause) {
    throw new Error(`Cannot read ${what} ${file}: ${messageOf(cause)}`, { cause });
  }
}

/** The parser's error is left out, because it would quote the file, which may hold a key. */
export function readJsonFile(file: string, what: string): unknown {
  const value = parseJson(readTextFile(file, what));
  if (value === undefined) throw new Error(`Cannot read ${what} ${file}: it is not JSON`);
  return value;
}

export async function readSigningKey(file: string): Promise<SigningKey> {
  const jwk = readJsonFile(file, 'the signing key');
  return importSigningKey(jwk).catch((cause) => {
    throw new Error(`Cannot use the signing key ${file}: ${messageOf(cause)}`);
  });
}

/** The public keys in a file that has a key set or one JWK. */
export function readPublicKeys(file: string): JWK[] {
  const content = readJsonFile(file, 'the key set');
  const keys = [isRecord(content) && 'keys' in content ? content.keys : content].flat() as JWK[];
  try {
    if (keys.length === 0) throw new Error('It is empty');
    for (const key of keys) createPublicKey({ key: publicFieldsOf(key) as JsonWebKey, format: 'jwk' });
    return keys.map(publicFieldsOf);
  } catch {
    throw new Error(`Cannot use the key set ${file}: expected one or more RSA, EC or OKP keys`);
  }
}

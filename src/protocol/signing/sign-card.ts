import {
  type CryptoKey,
  calculateJwkThumbprint,
  exportJWK,
  FlattenedSign,
  generateKeyPair,
  importJWK,
  type JWK,
} from 'jose';
import { isRecord } from '../../support/json.ts';
import type { AgentCardSignature } from '../card-types.ts';
import type { Metadata } from '../types.ts';
import { publicFieldsOf } from './public-key.ts';
import { signedForms } from './signed-forms.ts';

/** A field of the protected header. It marks a signature made only for verifiers that cannot check the whole card. */
export const PARTIAL = 'partial';

export interface SigningKey {
  privateKey: CryptoKey;
  publicJwk: JWK & { alg: string; kid: string };
}

const ALGORITHM_OF_CURVE: Record<string, string> = {
  'P-256': 'ES256',
  'P-384': 'ES384',
  'P-521': 'ES512',
  Ed25519: 'EdDSA',
};

/** A private JWK. */
export async function generateSigningKey(alg: string): Promise<JWK> {
  const jwk = await exportJWK((await generateKeyPair(alg, { extractable: true })).privateKey);
  return { ...jwk, alg, kid: await calculateJwkThumbprint(jwk) };
}

export async function importSigningKey(given: unknown): Promise<SigningKey> {
  if (!isRecord(given) || typeof given.d !== 'string') throw new Error('it is not a private key in JWK form');
  const jwk: JWK = given;
  const { alg = ALGORITHM_OF_CURVE[jwk.crv ?? ''] ?? 'RS256', kid = await calculateJwkThumbprint(jwk) } = jwk;
  return {
    privateKey: (await importJWK(jwk, alg)) as CryptoKey,
    publicJwk: { ...publicFieldsOf(jwk), alg, kid, use: 'sig' },
  };
}

/** Returns the card with new signatures: one for each key and each signed form. */
export async function signCard<Card extends object>(
  card: Card,
  keys: SigningKey[],
  jku?: string,
): Promise<Card> {
  const signatures: AgentCardSignature[] = [];
  for (const { payload, partial } of signedForms(card as Metadata)) {
    for (const { privateKey, publicJwk } of keys) {
      const { alg, kid } = publicJwk;
      const jws = await new FlattenedSign(new TextEncoder().encode(payload))
        .setProtectedHeader({ alg, typ: 'JOSE', kid, jku, ...(partial && { [PARTIAL]: true }) })
        .sign(privateKey);
      signatures.push({ protected: jws.protected as string, signature: jws.signature });
    }
  }
  return { ...card, signatures };
}

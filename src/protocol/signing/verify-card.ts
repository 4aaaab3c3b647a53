import {
  base64url,
  createLocalJWKSet,
  decodeProtectedHeader,
  flattenedVerify,
  type JSONWebKeySet,
} from 'jose';
import { isRecord, scalarText } from '../../support/json.ts';
import { A2AError, quote } from '../errors.ts';
import type { Metadata } from '../types.ts';
import { PARTIAL } from './sign-card.ts';
import { type SignedFormName, signedForms } from './signed-forms.ts';

const MAX_SIGNATURES = 32;

/** What verifying a card's signature found. */
export interface CardSignature {
  /** The id of the key that signed. */
  kid: string | undefined;
  /** Which canonical form of the card was signed. The specification and the official SDKs differ in that. */
  form: SignedFormName;
  /** Fields of the card that the signature does not cover, such as `securityRequirements`. */
  unsigned: string[];
}

function unsignedFields(whole: unknown, covered: unknown, path = ''): string[] {
  if (typeof whole !== 'object' || whole === null) return [];
  return Object.entries(whole).flatMap(([name, value]) => {
    const inner = (covered as Metadata)[name];
    const isDefault = !value || (typeof value === 'object' && Object.keys(value).length === 0);
    if (inner === undefined) return isDefault ? [] : path + name;
    return unsignedFields(value, inner, `${path}${name}.`);
  });
}

export function headerOf(signature: unknown) {
  try {
    return decodeProtectedHeader(signature as object);
  } catch {
    return undefined;
  }
}

export function isSigned({ signatures }: Metadata): boolean {
  return Array.isArray(signatures) && signatures.length > 0;
}

/** Checks a card against trusted keys alone. A `jku` or `jwk` that the card names plays no part. */
export async function verifyCard(
  document: Metadata,
  trusted: JSONWebKeySet,
): Promise<{ signature: CardSignature; covered: Metadata }> {
  const { signatures: listed, ...card } = document;
  if (!isSigned(document)) throw new A2AError('UNTRUSTED_CARD', 'The agent card is not signed');
  const signatures = (listed as unknown[]).slice(0, MAX_SIGNATURES).filter(isRecord);
  const keys = trusted.keys.map((key) => ({ key, resolve: createLocalJWKSet({ keys: [key] }) }));

  for (const { name, payload, covered } of signedForms(card)) {
    const encoded = base64url.encode(payload);
    for (const given of signatures) {
      const header = headerOf(given);
      // A signer that adds a partial signature also adds a complete one, and only the complete one counts.
      if (!header || header[PARTIAL]) continue;
      const jws = {
        payload: encoded,
        protected: scalarText(given.protected),
        signature: scalarText(given.signature),
      };
      for (const { key, resolve } of keys) {
        const verified = await flattenedVerify(jws, () =>
          resolve({ ...header, kid: key.kid && header.kid }),
        ).catch(() => undefined);
        if (verified)
          return {
            covered,
            signature: { kid: header.kid, form: name, unsigned: unsignedFields(card, covered) },
          };
      }
    }
  }
  const kids = [...new Set(signatures.flatMap((given) => headerOf(given)?.kid ?? []))].map(scalarText);
  const known = kids.find((kid) => trusted.keys.some((key) => key.kid === kid));
  throw new A2AError(
    'UNTRUSTED_CARD',
    known === undefined
      ? `No trusted key has signed the agent card. It names the keys: ${kids.map(quote).join(', ') || 'none'}`
      : `The agent card does not match its signature by the key ${quote(known)}`,
  );
}

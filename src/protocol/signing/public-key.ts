import type { JWK } from 'jose';

export function publicFieldsOf({ kty, crv, x, y, n, e, alg, kid, use }: JWK): JWK {
  return { kty, crv, x, y, n, e, alg, kid, use };
}

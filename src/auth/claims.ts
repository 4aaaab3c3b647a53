import { isRecord } from '../support/json.ts';

/** A claim by its name, or by a path such as `realm_access.roles`. A name may itself have dots, as Auth0's URLs do. */
export function claimAt(claims: unknown, path: string): unknown {
  if (!isRecord(claims)) return undefined;
  if (Object.hasOwn(claims, path)) return claims[path];
  return Object.keys(claims)
    .filter((name) => path.startsWith(`${name}.`))
    .map((name) => claimAt(claims[name], path.slice(name.length + 1)))
    .find((value) => value !== undefined);
}

function scopesIn(claim: unknown): string[] {
  if (Array.isArray(claim)) return claim.filter((item) => !isRecord(item)).map(String);
  return typeof claim === 'string' ? claim.split(' ').filter(Boolean) : [];
}

/** The scopes in all the claims that `paths` name. With no paths, those in `scope` or else `scp`. */
export function scopesOf(claims: Record<string, unknown>, paths: string[] | undefined): string[] {
  if (!paths) return scopesIn(claims.scope ?? claims.scp);
  return [...new Set(paths.flatMap((path) => scopesIn(claimAt(claims, path))))];
}

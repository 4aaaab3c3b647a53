import { quote } from '../../protocol/errors.ts';
import type { Caller } from '../../protocol/service.ts';
import type { Settings } from '../options/options.ts';

export type NamedCaller = Pick<Caller, 'id'> & Partial<Caller>;

/** Each identity that this id could have under the configured ways to authenticate. */
function possibleCallers(auth: Settings['auth'], id: string): Partial<Caller>[] {
  if (auth === 'none') return [{ scheme: 'none', id: 'anonymous' }];
  if (!auth) return [{ scheme: 'token' }];
  const lists = Object.entries({ token: auth.tokens, apiKey: auth.apiKeys, basic: auth.basic });
  const listed = lists.flatMap(([scheme, list]) =>
    list && Object.hasOwn(list, id) ? { scheme, scopes: (list[id] as { scopes?: string[] }).scopes } : [],
  );
  if (listed.length > 0) return listed;
  return [
    ...[...(auth.jwt ?? []), ...(auth.oidc ?? [])].map(({ issuer }) => ({ scheme: 'jwt', issuer })),
    ...(auth.custom ? [{ scheme: 'custom' }] : []),
  ];
}

/** Fills in what the configuration says of a caller. Throws if the id alone does not tell who that is. */
export function completeCaller(auth: Settings['auth'], given: NamedCaller): Caller {
  const { id, scheme, issuer, scopes, claims = {} } = given;
  const [known, another] = possibleCallers(auth, id).filter(
    (one) => one.scheme === (scheme ?? one.scheme) && one.issuer === (issuer ?? one.issuer),
  );
  if (another || (!known && scheme === undefined))
    throw new TypeError(
      `The id ${quote(id)} does not tell which caller is meant. Give its scheme, and for a JWT its issuer`,
    );
  return {
    id: known?.id ?? id,
    scheme: (scheme ?? known?.scheme) as string,
    issuer: issuer ?? known?.issuer,
    scopes: scopes ?? known?.scopes ?? [],
    claims,
  };
}

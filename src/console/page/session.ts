import { basicAuthorization } from '../../client/token-endpoint.ts';
import type { SessionAnswer, SignInMethod } from '../api/types.ts';
import { API, type Credentials, Server, type Viewer } from './server.ts';

/** Several servers may share an origin. */
const STORAGE_KEY = `tasuki:${location.pathname}`;

export type SignInResult = Viewer | { signIn: SignInMethod[] };

const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

export function credentialsFor(method: SignInMethod, secret: string, user: string): Credentials {
  if (method.kind === 'basic') return { authorization: basicAuthorization(user, secret) };
  if (!/^[ -~]+$/.test(secret.trim())) throw new Error('A token or key is printable ASCII on one line');
  return method.kind === 'apiKey' ? { [method.header]: secret.trim() } : bearer(secret.trim());
}

/** Credentials that the server accepts are kept until the tab closes. */
export async function signIn(given: Credentials): Promise<SignInResult> {
  const answer = await new Server(given).get<SessionAnswer>(`${API}/session`);
  if ('signIn' in answer) return answer;
  const { session } = answer;
  const credentials = session.key ? bearer(session.key) : given;
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(credentials));
  return { session, server: new Server(credentials) };
}

const storedCredentials = (): Credentials => JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? '{}');

export const currentServer = () => new Server(storedCredentials());

export function signOut(): void {
  sessionStorage.removeItem(STORAGE_KEY);
  location.replace(location.pathname);
}

export function hasStoredCredentials(): boolean {
  return (sessionStorage.getItem(STORAGE_KEY) ?? '{}') !== '{}';
}

/** Only `tasuki console` takes a key from a link. Elsewhere a link could sign its reader in as someone else. */
export async function restoreSession(): Promise<SignInResult> {
  const key = /^#key=([\w-]+)$/.exec(location.hash)?.[1];
  if (key) history.replaceState(null, '', location.pathname);
  const result = await signIn(storedCredentials());
  return key && 'signIn' in result && result.signIn[0]?.kind === 'link' ? signIn(bearer(key)) : result;
}

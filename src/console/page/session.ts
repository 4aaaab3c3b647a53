import { basicAuthorization } from '../../client/token-endpoint.ts';
import type { Session, SessionAnswer, SignInMethod } from '../api/types.ts';
import { API, type Credentials, Server } from './server.ts';
import { forgetTab } from './tab-memory.ts';

/** Several servers may share an origin. */
const STORAGE_KEY = `tasuki:${location.pathname}`;

/** A token is often copied with its header. */
const BEARER_PREFIX = /^(?:authorization:\s*)?bearer\s+/i;

export type SignInResult = { session: Session; credentials: Credentials } | { signIn: SignInMethod[] };

const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

export function credentialsFor(method: SignInMethod, typed: string, user: string): Credentials {
  if (method.kind === 'basic') return { authorization: basicAuthorization(user, typed) };
  const secret = typed.trim();
  if (!/^[ -~]+$/.test(secret)) throw new Error('A token or key is printable ASCII on one line');
  return method.kind === 'apiKey' ? { [method.header]: secret } : bearer(secret.replace(BEARER_PREFIX, ''));
}

/** Credentials that the server accepts are kept until the tab closes. */
export async function signIn(given: Credentials): Promise<SignInResult> {
  const answer = await new Server(given).get<SessionAnswer>(`${API}/session`);
  if ('signIn' in answer) return answer;
  const { session } = answer;
  const credentials = session.key ? bearer(session.key) : given;
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(credentials));
  return { session, credentials };
}

const storedCredentials = (): Credentials => JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? '{}');

export function signOut(): void {
  sessionStorage.removeItem(STORAGE_KEY);
  forgetTab();
  // A reload, unlike a new page, leaves nothing of this one for the Back button.
  history.replaceState(null, '', location.pathname);
  location.reload();
}

export function hasStoredCredentials(): boolean {
  return Object.keys(storedCredentials()).length > 0;
}

/** Only `tasuki console` takes a key from a link. Elsewhere a link could sign its reader in as someone else. */
export async function restoreSession(): Promise<SignInResult> {
  const key = /^#key=([\w-]+)$/.exec(location.hash)?.[1];
  if (key) location.replace('#/talk');
  const result = await signIn(storedCredentials());
  return key && 'signIn' in result && result.signIn[0]?.kind === 'link' ? signIn(bearer(key)) : result;
}

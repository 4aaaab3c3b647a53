import type { SessionAnswer, SignInMethod } from '../api/types.ts';
import { API, type Credentials, Server, type Viewer } from './server.ts';

/** Several servers may share an origin. */
const STORED = `tasuki:${location.pathname}`;

export type Entry = Viewer | { signIn: SignInMethod[] };

const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

export function credentialsFor(method: SignInMethod, secret: string, user: string): Credentials {
  if (method.kind === 'basic') {
    const bytes = new TextEncoder().encode(`${user}:${secret}`);
    return { authorization: `Basic ${btoa(String.fromCharCode(...bytes))}` };
  }
  if (!/^[ -~]+$/.test(secret.trim())) throw new Error('A token or key is printable ASCII on one line');
  return method.kind === 'apiKey' ? { [method.header]: secret.trim() } : bearer(secret.trim());
}

/** Credentials that work are kept for as long as the tab. */
export async function enter(given: Credentials): Promise<Entry> {
  const answer = await new Server(given).get<SessionAnswer>(`${API}/session`);
  if ('signIn' in answer) return answer;
  const { session } = answer;
  const credentials = session.key ? bearer(session.key) : given;
  sessionStorage.setItem(STORED, JSON.stringify(credentials));
  return { session, server: new Server(credentials) };
}

export function leave(): void {
  sessionStorage.removeItem(STORED);
  location.replace(location.pathname);
}

export function hasStoredCredentials(): boolean {
  return (sessionStorage.getItem(STORED) ?? '{}') !== '{}';
}

/** Only `tasuki console` takes a key from a link. Elsewhere a link could sign its reader in as someone else. */
export async function resume(): Promise<Entry> {
  const key = /^#key=([\w-]+)$/.exec(location.hash)?.[1];
  if (key) history.replaceState(null, '', location.pathname);
  const entry = await enter(JSON.parse(sessionStorage.getItem(STORED) ?? '{}'));
  return key && 'signIn' in entry && entry.signIn[0]?.kind === 'link' ? enter(bearer(key)) : entry;
}

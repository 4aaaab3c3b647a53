import { quote } from './text.ts';

export function parseHttpUrl(text: string, base?: string | URL): URL | undefined {
  const url = URL.canParse(text, base) ? new URL(text, base) : undefined;
  return url?.protocol === 'http:' || url?.protocol === 'https:' ? url : undefined;
}

/** For an address that the user gave. */
export function requireHttpUrl(text: string | URL): URL {
  const url = parseHttpUrl(String(text).trim());
  if (!url)
    throw new TypeError(`Expected a URL that begins with http:// or https://, not ${quote(String(text))}`);
  if (url.username || url.password) throw new TypeError('Give credentials as options, not inside the URL');
  return url;
}

/** The URL for use in messages. It leaves out the query, which may hold a key. */
export function describeUrl(url: string | URL): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

import { quote } from './text.ts';

/** Like `URL.parse`, which Node 21 and 22.0 lack. */
export function parseUrl(text: string, base?: string | URL): URL | undefined {
  try {
    return new URL(text, base);
  } catch {
    return undefined;
  }
}

export function parseHttpUrl(text: string, base?: string | URL): URL | undefined {
  const url = parseUrl(text, base);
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

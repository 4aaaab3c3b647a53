import { quote } from './text.ts';
import { parseHttpUrl } from './urls.ts';

const PATTERN = /^(\*\.)?(\[[\da-f:.]+\]|[^\s:/?#@*\\]+)(?::(\d{1,5}))?$/i;

function matcher(pattern: string): (url: URL) => boolean {
  const [, wildcard, host, port] = PATTERN.exec(pattern) ?? [];
  const hostname = host && parseHttpUrl(`http://${host}:${port ?? ''}`)?.hostname;
  if (!hostname)
    throw new TypeError(
      `Expected a host such as example.com, *.example.com or localhost:4100, not ${quote(pattern)}`,
    );
  return (url) =>
    (wildcard ? url.hostname.endsWith(`.${hostname}`) : url.hostname === hostname) &&
    (port === undefined || Number(port) === Number(url.port || (url.protocol === 'https:' ? 443 : 80)));
}

/** A pattern without a port allows every port. */
export function allowedHosts(patterns: string[]): (url: URL) => boolean {
  const matchers = patterns.map(matcher);
  return (url) => matchers.some((matches) => matches(url));
}

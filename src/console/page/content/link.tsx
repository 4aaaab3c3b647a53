import { parseHttpUrl } from '../../../support/urls.ts';

/** A URL from an agent. Only `http:` and `https:` URLs become links. */
export function RemoteLink({ url, children = url }: { url: string; children?: string }) {
  const href = parseHttpUrl(url)?.href;
  if (!href) return <span>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

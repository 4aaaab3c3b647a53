import { readFile } from 'node:fs/promises';
import { A2AError } from '../protocol/errors.ts';
import { hash } from '../support/hash.ts';

/** The bundled page. This path is the same whether this module runs from `src` or from `dist`. */
const FOLDER = '../../dist/console/files/';

export const CONSOLE_PATH = '/console';

const FILES = {
  [CONSOLE_PATH]: ['index.html', 'text/html'],
  [`${CONSOLE_PATH}/main.js`]: ['main.js', 'text/javascript'],
  [`${CONSOLE_PATH}/main.css`]: ['main.css', 'text/css'],
} as const;

export const FILE_PATHS = [...Object.keys(FILES), `${CONSOLE_PATH}/`];

/** Images must be `data:` URLs, so that an agent's output cannot make the page fetch anything. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  'img-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  'trusted-types dompurify',
].join('; ');

interface FileReply {
  status: number;
  headers: Record<string, string>;
  body?: string;
}

const loaded = new Map<string, { body: string; etag: string }>();

async function load(name: string) {
  const body = await readFile(new URL(FOLDER + name, import.meta.url), 'utf8').catch((cause) => {
    throw new A2AError('UNAVAILABLE', "The console's files are missing. npm run build makes them", { cause });
  });
  const file = { body, etag: `"${hash('sha256', body, 'base64url')}"` };
  loaded.set(name, file);
  return file;
}

/** Serves one of `FILE_PATHS`. The files are public, and hold no data. */
export async function serveFile(path: string, ifNoneMatch: string | undefined): Promise<FileReply> {
  const [name, type] = FILES[path as keyof typeof FILES] ?? [];
  // The page's addresses are relative, so that it works under any prefix.
  if (!name) return { status: 308, headers: { location: `..${CONSOLE_PATH}` } };
  const { body, etag } = loaded.get(name) ?? (await load(name));
  const headers = {
    etag,
    'cache-control': 'no-cache',
    'content-type': `${type}; charset=utf-8`,
    'content-security-policy': POLICY,
    'cross-origin-opener-policy': 'same-origin',
    'referrer-policy': 'same-origin',
    'x-content-type-options': 'nosniff',
    'x-dns-prefetch-control': 'off',
  };
  return ifNoneMatch === etag ? { status: 304, headers } : { status: 200, headers, body };
}

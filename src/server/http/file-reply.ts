import type { Writable } from 'node:stream';
import type { StoredFile } from '../../store/file-store.ts';
import { essenceOf } from '../../support/media-types.ts';
import { writeInSlices } from './event-writer.ts';
import type { Exchange } from './exchange.ts';

/** A page of this origin could load these as a script or a style, even from an attachment. */
const ACTIVE_TYPE = /script|html|^text\/css$|[/+]xml$|^application\/wasm$/;

/** The plain name is for clients that do not read RFC 8187. */
function dispositionOf(filename: string | undefined): string {
  if (!filename) return 'attachment';
  const encoded = encodeURIComponent(Buffer.from(filename).toString()).replace(
    /['()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  return `attachment; filename="${filename.replace(/[^ -~]|["\\%/]/gu, '_')}"; filename*=UTF-8''${encoded}`;
}

/** One range, with `end` just past it. Several ranges, or a malformed one, are answered with the whole file. */
function rangeOf(header: string | undefined, size: number): { start: number; end: number } | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/i.exec(header ?? '') ?? [];
  if (!first) return last ? { start: Math.max(size - Number(last), 0), end: size } : undefined;
  const [start, end] = [Number(first), last ? Number(last) + 1 : Number.POSITIVE_INFINITY];
  return end > start ? { start, end: Math.min(end, size) } : undefined;
}

/** The status and headers of a download, and which bytes go with them. */
export function planDownload(http: Exchange, { size, sha256, filename, mediaType }: StoredFile) {
  const etag = `"${sha256}"`;
  const headers: Record<string, string> = {
    etag,
    'accept-ranges': 'bytes',
    'cache-control': 'private, no-cache, no-transform',
    'content-type':
      mediaType && !ACTIVE_TYPE.test(essenceOf(mediaType)) ? mediaType : 'application/octet-stream',
    'content-disposition': dispositionOf(filename),
    'content-security-policy': "default-src 'none'; sandbox",
    'referrer-policy': 'no-referrer',
    'x-content-type-options': 'nosniff',
  };
  const known = http.header('if-none-match');
  if (known === '*' || known?.includes(etag)) return { status: 304, headers };
  const range = (http.header('if-range') ?? etag) === etag ? rangeOf(http.header('range'), size) : undefined;
  const { start, end } = range ?? { start: 0, end: size };
  if (range && start >= end)
    return { status: 416, headers: { ...headers, 'content-range': `bytes */${size}` } };
  headers['content-length'] = String(end - start);
  if (range) headers['content-range'] = `bytes ${start}-${end - 1}/${size}`;
  return { status: range ? 206 : 200, headers, bytes: { start, end } };
}

/** A failure breaks the connection, so that the reader does not take what it has for the whole. */
export async function sendBytes(
  chunks: AsyncIterable<Uint8Array>,
  out: Writable,
  stalledMs: number,
): Promise<void> {
  try {
    for await (const chunk of chunks) {
      await writeInSlices(out, chunk, stalledMs);
      if (out.destroyed) return;
    }
    out.end();
  } catch (error) {
    out.destroy();
    throw error;
  }
}

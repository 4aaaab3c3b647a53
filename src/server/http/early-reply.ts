/** Answers a request whose body is still coming. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import { FREE_BYTES } from '../access/request-budget.ts';

const LINGER_MS = 5000;
const LINGER_BYTES = 64 * 1024 * 1024;

/** The rest of a small body is skipped, and its connection is kept. */
export function hasMuchUnread({ complete, headers, httpVersionMajor }: IncomingMessage): boolean {
  if (complete || httpVersionMajor !== 1) return false;
  return headers['transfer-encoding'] !== undefined || Number(headers['content-length']) > FREE_BYTES;
}

/** Discards the body for a while before it closes. A close with unread bytes is a reset, which can destroy the reply. */
export function replyAndClose(
  incoming: IncomingMessage,
  outgoing: ServerResponse,
  { status, headers, body }: { status: number; headers: Record<string, string>; body?: string },
): void {
  outgoing.writeHead(status, { ...headers, connection: 'close' }).flushHeaders();
  if (body) outgoing.write(body);
  const end = () => outgoing.end();
  const timer = setTimeout(end, LINGER_MS).unref();
  outgoing.once('close', () => clearTimeout(timer));
  let discarded = 0;
  const discard = (chunk: Buffer) => {
    discarded += chunk.length;
    if (discarded > LINGER_BYTES) incoming.off('data', discard).pause();
  };
  incoming.on('data', discard).once('end', end).resume();
}

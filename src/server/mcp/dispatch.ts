import type { Writable } from 'node:stream';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { bridgeServer } from '../../mcp/bridge-server.ts';
import { writeInSlices } from '../http/event-writer.ts';
import type { HttpReply } from '../http/exchange.ts';
import { endpointDirectory } from './directory.ts';
import { watchCancellation } from './legacy-cancellation.ts';
import type { McpRequest } from './request.ts';

async function pump(events: ReadableStream<Uint8Array>, out: Writable, stalledMs: number): Promise<void> {
  for await (const chunk of events) {
    await writeInSlices(out, chunk, stalledMs);
    if (out.destroyed) return;
  }
  out.end();
}

/** Passes an authenticated request to a new MCP server. */
export async function dispatch(mcpRequest: McpRequest, waitMs: number): Promise<HttpReply> {
  const { http, body } = mcpRequest;
  const { log, settings } = mcpRequest.services;
  const report = (err: unknown) => log.debug({ err }, 'MCP request failed');
  const cancellation = watchCancellation(mcpRequest);
  const handler = createMcpHandler(
    ({ era }) =>
      bridgeServer({
        directory: endpointDirectory(mcpRequest),
        waitMs,
        report,
        // Since 2026-07-28, a client cancels by disconnecting. In earlier versions a disconnect is not a cancellation.
        isCancellation: () => era === 'modern' || cancellation.signal.aborted,
      }),
    { onerror: report },
  );

  const { url, method, headers } = http.request;
  const signal = AbortSignal.any([http.signal, cancellation.signal]);
  const webRequest = new Request(url, { method, headers, signal });
  const response = await handler.fetch(webRequest, { parsedBody: body });
  const reply = {
    status: response.status,
    headers: { ...Object.fromEntries(response.headers), 'cache-control': 'no-store, no-transform' },
  };
  const events = response.headers.get('content-type')?.startsWith('text/event-stream') && response.body;
  if (!events) {
    cancellation.release();
    return { ...reply, body: await response.text() };
  }
  return {
    ...reply,
    body: (out) =>
      void pump(events, out, settings.limits.stalledReaderMs)
        .catch(() => out.destroy())
        .finally(cancellation.release),
  };
}

import { SdkError } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { bridgeServer } from './bridge-server.ts';
import { type RemoteAgents, remoteDirectory } from './remote-directory.ts';
import { explain } from './results.ts';

/** Serves remote agents as MCP tools on standard input and output, until the input ends. Tasks go on after that. */
export function serveOverStdio(remote: RemoteAgents, waitMs: number): void {
  const ended = new AbortController();
  const directory = remoteDirectory({ ...remote, options: { ...remote.options, signal: ended.signal } });
  const report = (error: unknown) => remote.warn(explain(error));
  // The SDK aborts with its own error when the connection closes, and with the client's reason for a cancellation.
  const isCancellation = (reason: unknown) => !(reason instanceof SdkError);
  process.stdin.once('end', () => ended.abort());
  const open = () => {
    const mcp = bridgeServer({ directory, waitMs, isCancellation, report });
    directory.onChange?.(() => mcp.isConnected() && mcp.server.sendToolListChanged().catch(report));
    return mcp;
  };
  serveStdio(open, { onerror: report });
}

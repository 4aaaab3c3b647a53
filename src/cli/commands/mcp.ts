import { serveOverStdio } from '../../mcp/stdio.ts';
import { connectOptions } from '../connect-options.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { asUsage, UsageError } from '../exit.ts';
import { remark } from '../output.ts';

interface McpFlags extends ConnectionFlags {
  wait: number;
  allowHost?: string[];
}

export async function mcpCommand(
  urls: string[],
  { wait, allowHost = [], timeout, ...flags }: McpFlags,
): Promise<void> {
  if (urls.length + allowHost.length === 0)
    throw new UsageError("Give an agent's URL, or a host in --allow-host");
  // The command runs for as long as its host does, so the time limit is for each request.
  const limitMs = timeout && timeout * 1000;
  const options = { ...(await connectOptions(flags)), connectTimeoutMs: limitMs, idleTimeoutMs: limitMs };
  await asUsage(() => serveOverStdio({ urls, allowedHosts: allowHost, options, warn: remark }, wait * 1000));
}

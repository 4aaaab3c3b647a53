/** An echo tool on the official MCP server. Its handler makes a server for each request. */
import { serve } from '@hono/node-server';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { z } from 'zod';

const tool = { description: 'Says it back.', inputSchema: z.object({ text: z.string() }) };

const { fetch } = createMcpHandler(() => {
  const server = new McpServer({ name: 'echo', version: '1.0.0' });
  server.registerTool('echo', tool, ({ text }) => ({ content: [{ type: 'text', text }] }));
  return server;
});

serve({ fetch: (request) => fetch(request), hostname: '127.0.0.1', port: 0 }, ({ port }) =>
  console.log(`listening at http://127.0.0.1:${port}`),
);

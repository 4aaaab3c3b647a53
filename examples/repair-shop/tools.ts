/** The mechanic's tools: an MCP server on standard input and output. */
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const FAULTS = [
  { symptom: /rattl|shak/i, code: 'P0302' },
  { symptom: /cold|heat/i, code: 'P0128' },
];
const MANUAL = { P0302: 'ignition coil', P0128: 'thermostat' };

const result = (text: string) => ({ content: [{ type: 'text' as const, text }] });

serveStdio(() => {
  const server = new McpServer({ name: 'workshop', version: '1.0.0' });
  server.registerTool(
    'scan_vehicle',
    {
      description: 'Gives the fault code behind a symptom, or "none".',
      inputSchema: z.object({ symptom: z.string() }),
    },
    ({ symptom }) => result(FAULTS.find((fault) => fault.symptom.test(symptom))?.code ?? 'none'),
  );
  server.registerTool(
    'read_manual',
    {
      description: 'Gives the part to replace for a fault code.',
      inputSchema: z.object({ code: z.enum(['P0302', 'P0128']) }),
    },
    ({ code }) => result(MANUAL[code]),
  );
  return server;
});

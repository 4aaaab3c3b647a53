/** The mechanic has tools over MCP, and a supplier over A2A. */
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { defineAgent } from 'tasuki';
import { connect } from 'tasuki/client';

const supplier = await connect(String(process.env.SUPPLIER_URL), { bearer: process.env.SUPPLIER_TOKEN });

const tools = new Client({ name: 'mechanic', version: '1.0.0' });
await tools.connect(
  new StdioClientTransport({
    command: process.execPath,
    args: ['--import', 'jiti/register', 'tools.ts'],
    cwd: import.meta.dirname,
  }),
);

async function useTool(name: string, input: Record<string, string>): Promise<string> {
  const { content, isError } = await tools.callTool({ name, arguments: input });
  const text = content.map((block) => (block.type === 'text' ? block.text : '')).join('');
  if (isError) throw new Error(`${name} failed: ${text}`);
  return text;
}

export default defineAgent({
  name: 'Mechanic',
  description: 'Finds what is wrong with a car, and repairs it.',
  version: '1.0.0',
  skills: [{ id: 'repair', name: 'Repair', description: 'Repairs one fault.', tags: ['cars'] }],
  resumable: true,
  async run(task) {
    await task.progress('Looking at the car');
    const code = await task.step('scan', () => useTool('scan_vehicle', { symptom: task.text }));
    if (code === 'none') return 'We found nothing wrong.';
    const part = await task.step('manual', () => useTool('read_manual', { code }));

    // After a crash this follows the order that was placed, and places no other.
    const bill = await task.delegate('order', supplier, part).catch((error) => {
      if (error.task?.status.state !== 'TASK_STATE_REJECTED') throw error;
    });
    if (!bill) return `We ordered nothing, so it still needs a new ${part}.`;
    await task.progress(`Fitting the ${part}`);
    return `We replaced the ${part}, for ${bill.text}.`;
  },
});

/** Turns a time sheet of any size into an invoice. It remembers each customer's rate for the rest of the conversation. */
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { defineAgent, type Part, type TaskHandle } from 'tasuki';
import * as z from 'zod';

const Order = z.object({ customer: z.string().min(1).max(100) });
const Rate = z.object({ eurosPerHour: z.number().positive() });
const Invoice = z.object({ number: z.int(), customer: z.string(), hours: z.number(), euros: z.number() });

/** A time sheet has a line for each piece of work: its hours, a space, and what was done. */
async function* entriesOf(task: TaskHandle, sheet: Part) {
  for await (const line of createInterface(Readable.from(await task.open(sheet)))) {
    if (!line.trim()) continue;
    const [, hours, work] = /^\s*(\d+(?:\.\d+)?)\s+(.+)$/.exec(line) ?? [];
    if (!hours)
      throw new SyntaxError(`This line does not begin with its hours, such as 1.5: ${line.slice(0, 80)}`);
    yield { hours: Number(hours), work };
  }
}

async function hoursIn(task: TaskHandle, sheet: Part): Promise<number> {
  let total = 0;
  for await (const { hours } of entriesOf(task, sheet)) total += hours;
  return total;
}

async function rateFor(task: TaskHandle, customer: string): Promise<number> {
  const known = await task.conversation.get<number>(`rate for ${customer}`);
  if (known !== undefined) return known;
  const { data } = await task.ask('rate', `What does ${customer} pay for an hour?`, { schema: Rate });
  await task.conversation.set(`rate for ${customer}`, data.eurosPerHour);
  return data.eurosPerHour;
}

export default defineAgent({
  name: 'Invoice desk',
  description: 'Makes invoices from time sheets.',
  version: '1.0.0',
  resumable: true,
  skills: [
    {
      id: 'invoice',
      name: 'Make an invoice',
      description: 'Bills a customer for the attached time sheet.',
      input: Order,
      output: Invoice,
      async run(task) {
        const { customer } = task.input;
        const sheet = task.message.parts.find((part) => part.url ?? part.raw);
        if (!sheet) return task.reject('Attach a time sheet.');
        const hours = await task.step('add up', () => hoursIn(task, sheet)).catch((error: Error) => error);
        if (hours instanceof SyntaxError) return task.reject(hours.message);
        if (hours instanceof Error) throw hours;

        const rate = await rateFor(task, customer);
        const number = await task.conversation.update<number>('last invoice', (last = 0) => last + 1);
        async function* lines(from: Part) {
          yield `Invoice ${number} for ${customer}\n`;
          for await (const entry of entriesOf(task, from))
            yield `${(entry.hours * rate).toFixed(2)} ${entry.work}\n`;
        }
        await task.file(`invoice-${number}.txt`, lines(sheet), { mediaType: 'text/plain' });
        return { number, customer, hours, euros: Math.round(hours * rate * 100) / 100 };
      },
    },
  ],
});

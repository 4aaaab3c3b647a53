import { defineAgent } from 'tasuki';
import type { AgentClient } from 'tasuki/client';

/** The only agent that a customer talks to. */
export const managerOf = (mechanic: AgentClient) =>
  defineAgent({
    name: 'Repair shop',
    description: 'Gets your car repaired.',
    version: '1.0.0',
    skills: [{ id: 'repair', name: 'Repair a car', description: 'Say what is wrong.', tags: ['cars'] }],
    resumable: true,
    async run(task) {
      const plate = await task.ask('plate', 'What is the number plate?');
      // The supplier's question about the price comes up through the mechanic and this call.
      const repair = await task.delegate('repair', mechanic, task.text);
      return `You can collect ${plate.text}. ${repair.text}`;
    },
  });

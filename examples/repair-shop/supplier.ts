import { defineAgent } from 'tasuki';

/** Orders a part and waits for it. It takes every call at its word, so a repeated one brings a second part. */
export type Deliver = (part: string) => Promise<void>;

export const supplierOf = (deliver: Deliver) =>
  defineAgent({
    name: 'Parts supplier',
    description: 'Sells and delivers car parts.',
    version: '1.0.0',
    skills: [{ id: 'order', name: 'Order a part', description: 'Delivers one part.', tags: ['parts'] }],
    async run(task) {
      const answer = await task.ask('price', `A new ${task.text} is 80 euros. Shall we order it?`);
      if (!/^y/i.test(answer.text)) return task.reject('The price was not accepted.');
      await task.step('deliver', () => deliver(task.text));
      return '80 euros';
    },
  });

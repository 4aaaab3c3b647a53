import { defineAgent } from 'tasuki';

export default defineAgent({
  name: 'Tea room',
  description: 'Takes orders for tea.',
  version: '0.1.0',
  skills: [{ id: 'order', name: 'Order tea', description: 'Orders one pot.', examples: ['A pot of tea'] }],
  resumable: true,
  // An answer or a crash runs this again from the top, so side effects belong in a step.
  async run(task) {
    const kind = await task.ask('kind', 'Green or black?');
    await task.progress('Brewing');
    const order = await task.step('order', ({ key }) => ({ tea: kind.text, number: key.slice(0, 6) }));
    return `One pot of ${order.tea} tea. Your order is ${order.number}.`;
  },
});

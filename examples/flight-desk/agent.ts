import { defineAgent } from 'tasuki';
import { airline } from './airline.ts';

export default defineAgent({
  name: 'Flight desk',
  description: 'Finds and books flights.',
  version: '1.0.0',
  skills: [{ id: 'book', name: 'Book a flight', description: 'Books one seat.', tags: ['travel'] }],
  resumable: true,
  async run(task) {
    const route = await task.ask('route', 'From where to where?');
    await task.progress('Looking for a seat');
    const offer = await task.step('search', () => airline.search(route.text));
    await task.progress(`Booking ${offer.flight}`);
    const ticket = await task.step('book', ({ key }) => airline.book(offer, { key }));
    await task.artifact({ name: 'ticket', parts: [{ data: ticket }] });
    await task.stream('summary', airline.describe(ticket));
  },
});

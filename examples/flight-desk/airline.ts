/** A pretend airline, which takes a moment over everything. */
import { setTimeout as sleep } from 'node:timers/promises';

interface Offer {
  route: string;
  flight: string;
}

interface Ticket extends Offer {
  reference: string;
}

export const airline = {
  async search(route: string): Promise<Offer> {
    await sleep(300);
    return { route, flight: `TK${100 + route.length}` };
  },

  /** The same key always gives the same booking, so a repeated call books no second seat. */
  async book(offer: Offer, { key }: { key: string }): Promise<Ticket> {
    await sleep(300);
    return { ...offer, reference: key.slice(0, 6).toUpperCase() };
  },

  async *describe({ route, flight, reference }: Ticket): AsyncGenerator<string> {
    for (const word of `You are on ${flight}, ${route}. Your reference is ${reference}.`.split(/(?<= )/)) {
      await sleep(40);
      yield word;
    }
  },
};

import type { CallRecord, Kind } from './format.ts';

/** A task that began in format 1 names its calls by that format's rules, until a wait ends in the current one. */
export class LegacyRules {
  /** Outcomes whose `order` is below this number were recorded in format 1. It is unset once the rules no longer apply. */
  #orders: number | undefined;
  #answers = 0;

  constructor(legacyOrders: number | undefined) {
    this.#orders = legacyOrders;
  }

  get apply(): boolean {
    return this.#orders !== undefined;
  }

  /** Format 1 counted artifacts afresh after each answer. */
  suffixOf(kind: Kind): string {
    return this.apply && (kind === 'artifact' || kind === 'stream') ? `@${this.#answers}` : '';
  }

  /** Gives whether this is the wait that ends the rules. */
  waitEnded(kind: Kind, order: number): boolean {
    if (kind === 'ask') this.#answers++;
    if (this.#orders === undefined || order < this.#orders) return false;
    this.#orders = undefined;
    return true;
  }
}

/** A step that a stream's generator made in format 1. It lies at the top level, where a new call must not take its result. */
export const isLeftOver = ({ kind, entry }: CallRecord) =>
  kind === 'step' && Boolean(entry.legacy && entry.optional && entry.outcome);

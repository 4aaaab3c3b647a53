import { digestOf } from './digest.ts';

/** JSON in which an array is `[]`, or `[id]` for an item of the pool. Stored threads depend on this shape. */
export type Packed = null | boolean | number | string | [] | [string] | { [key: string]: Packed };

const LONGEST_INLINE = 100;

/**
 * Holds each large value once, under its hash. A list is a chain of pairs: the list without its last element, and that
 * element. So a checkpoint with one more message takes the room of that message, however many came before.
 */
export class ValuePool {
  readonly #items = new Map<string, string>();
  #unsaved: string[] = [];

  add(items: string[]): void {
    for (const item of items) this.#items.set(digestOf(item), item);
  }

  /** The items that `pack` has added since the last call. */
  takeUnsaved(): string[] {
    return this.#unsaved.splice(0);
  }

  pack(json: unknown): Packed {
    if (Array.isArray(json))
      return json.reduce<Packed>(
        (list, element) => this.#put(JSON.stringify([list, this.pack(element)])),
        [],
      );
    const packed = mapFields(json, (field) => this.pack(field)) as Packed;
    const item = JSON.stringify(packed);
    return item.length > LONGEST_INLINE ? this.#put(item) : packed;
  }

  unpack(packed: Packed): unknown {
    if (!Array.isArray(packed)) return mapFields(packed, (field) => this.unpack(field as Packed));
    const elements: unknown[] = [];
    for (let [id] = packed; id !== undefined; ) {
      const item = JSON.parse(this.#items.get(id) as string);
      if (!Array.isArray(item)) return this.unpack(item);
      elements.push(this.unpack(item[1]));
      [id] = item[0];
    }
    return elements.reverse();
  }

  #put(item: string): Packed {
    const id = digestOf(item);
    if (!this.#items.has(id)) this.#unsaved.push(item);
    this.#items.set(id, item);
    return [id];
  }
}

function mapFields(value: unknown, change: (field: unknown) => unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, change(field)]));
}

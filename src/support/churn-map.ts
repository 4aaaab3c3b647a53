/**
 * A map for a long-lived owner whose entries come and go with each request.
 *
 * A `Map` that is rebuilt leaves its old table pointing to the new one, with the old entries still in it. Once one table
 * is in V8's old generation, every later one follows, and so does all that their entries refer to. Here a deleted entry refers to nothing.
 */
export class ChurnMap<Key, Value extends object> {
  readonly #slots = new Map<Key, { value: Value | undefined }>();

  get size(): number {
    return this.#slots.size;
  }

  has(key: Key): boolean {
    return this.#slots.has(key);
  }

  get(key: Key): Value | undefined {
    return this.#slots.get(key)?.value;
  }

  set(key: Key, value: Value): void {
    const slot = this.#slots.get(key);
    if (slot) slot.value = value;
    else this.#slots.set(key, { value });
  }

  delete(key: Key): void {
    const slot = this.#slots.get(key);
    if (slot) slot.value = undefined;
    this.#slots.delete(key);
  }

  keys(): Iterable<Key> {
    return this.#slots.keys();
  }

  *values(): Iterable<Value> {
    for (const { value } of this.#slots.values()) yield value as Value;
  }
}

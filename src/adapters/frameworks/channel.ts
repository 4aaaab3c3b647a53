/** Hands values from code that pushes them to one reader that pulls. */
export class Channel<Value> implements AsyncIterable<Value> {
  #values: Value[] = [];
  #closed = false;
  #wake: (() => void) | undefined;

  push(value: Value): void {
    if (!this.#closed) this.#values.push(value);
    this.#wake?.();
  }

  close(): void {
    this.#closed = true;
    this.#wake?.();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Value> {
    while (!this.#closed || this.#values.length > 0) {
      if (this.#values.length === 0) await new Promise<void>((wake) => (this.#wake = wake));
      yield* this.#values.splice(0);
    }
  }
}

/**
 * Calls `open` at the first read, and then passes each read straight on. It does what a generator with `yield*` does,
 * without the promises that such a generator makes for each value.
 */
export function lazyIterable<Value>(
  open: () => Promise<AsyncIterable<Value> | Iterable<Value>>,
): AsyncIterableIterator<Value> {
  let source: AsyncIterator<Value> | Iterator<Value> | undefined;
  let opening: Promise<void> | undefined;
  function next(): Promise<IteratorResult<Value>> {
    if (source) return Promise.resolve(source.next());
    opening ??= open().then((given) => {
      source = Symbol.asyncIterator in given ? given[Symbol.asyncIterator]() : given[Symbol.iterator]();
    });
    return opening.then(next);
  }
  return {
    next,
    async return() {
      await opening?.catch(() => {});
      await source?.return?.();
      return { done: true, value: undefined };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

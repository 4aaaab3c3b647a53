import { useLayoutEffect, useState } from 'preact/hooks';

const REDRAW_MS = 40;

/** State that outlives a view. However fast it changes, its views are drawn 25 times a second at most. */
export class Model {
  readonly #listeners = new Set<() => void>();
  #timer: ReturnType<typeof setTimeout> | undefined;

  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  protected changed(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      for (const listener of this.#listeners) listener();
    }, REDRAW_MS);
  }
}

export function useModel(model: Model): void {
  const [, redraw] = useState({});
  useLayoutEffect(() => model.subscribe(() => redraw({})), [model]);
}

import type { ConnectionOptions, Connections } from './connections.ts';

/** Loads undici at the first request. It is large, and many servers never make one. */
export class LazyConnections {
  readonly #options: ConnectionOptions | undefined;
  #connections: Connections | undefined;
  #isDestroyed = false;

  constructor(options?: ConnectionOptions) {
    this.#options = options;
  }

  /** Gives undici, and the dispatcher for one request to `url`. */
  async open(url: URL) {
    const [undici, { Connections }] = await Promise.all([
      import('undici/index.js'),
      import('./connections.ts'),
    ]);
    if (this.#isDestroyed) throw new Error('The connections are closed');
    this.#connections ??= new Connections(this.#options);
    return { undici, dispatcher: this.#connections.dispatcherFor(url) };
  }

  async destroy(): Promise<void> {
    this.#isDestroyed = true;
    await this.#connections?.destroy();
  }
}

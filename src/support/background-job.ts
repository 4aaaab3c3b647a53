/** Background work that runs on a timer or when it is asked for, and never twice at once. */
export class BackgroundJob {
  readonly #work: () => Promise<unknown>;
  readonly #onError: (error: unknown) => void;
  readonly #timer: NodeJS.Timeout;
  #running: Promise<void> | undefined;
  #again = false;
  #stopped = false;

  constructor(everyMs: number, work: () => Promise<unknown>, onError: (error: unknown) => void) {
    this.#work = work;
    this.#onError = onError;
    this.#timer = setInterval(() => this.run(), everyMs).unref();
  }

  get stopped(): boolean {
    return this.#stopped;
  }

  /** Runs the job now. If it is already running, it runs once more afterwards. */
  run(): void {
    if (this.#stopped) return;
    this.#again = this.#running !== undefined;
    this.#running ??= this.#work()
      .then(() => {}, this.#onError)
      .finally(() => {
        this.#running = undefined;
        if (this.#again) this.run();
      });
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clearInterval(this.#timer);
    await this.#running;
  }
}

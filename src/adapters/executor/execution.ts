import type { Executor, ExecutorChannel, ExecutorRequest } from '../../agent/executor-types.ts';
import { readResult } from '../../protocol/read-result.ts';
import { throughJson } from '../../support/json.ts';
import type { ExecutorTurn } from './executor-turn.ts';

interface Owner {
  /** Begins a turn, if the task still waits for authorization. Says whether a turn will come here. */
  resume(last: ExecutorTurn): Promise<boolean>;
  release(): void;
}

/** An executor's work on one task in this process. It outlasts a turn if `execute` is still running when the task pauses. */
export class Execution {
  readonly #channel: ExecutorChannel;
  readonly #owner: Owner;
  #current: ExecutorTurn | undefined;
  #running = 0;
  /** What the executor has done since its turn ended, while another is being begun for it. */
  #held: ((turn: ExecutorTurn) => void)[] | undefined;
  #canceled = false;
  /** It publishes from a callback, after `execute` has returned, so only a final state ends its turn. */
  #detached = false;

  constructor(executor: Executor, taskId: string, owner: Owner) {
    this.#owner = owner;
    this.#channel = executor(taskId, (read) => {
      try {
        const event = readResult('SendStreamingMessage', throughJson(read()));
        this.#deliver((turn) => turn.take(event));
      } catch (error) {
        this.#deliver((turn) => turn.crash(error));
      }
    });
  }

  /** Without a request, the turn is for work that is under way. */
  attach(next: ExecutorTurn, request?: ExecutorRequest): void {
    const { turn } = next;
    const held = this.#held ?? [];
    this.#current = next;
    this.#held = undefined;
    turn.signal.addEventListener('abort', () => {
      if (this.#current !== next || next.repliedDirectly || (this.#running === 0 && !this.#detached)) return;
      this.cancel().catch((error) => turn.log.warn({ err: error, taskId: turn.id }, 'cancelTask threw'));
    });
    for (const action of held) if (!next.over) action(next);
    if (request) this.#detached = false;
    if (request) void this.#execute(request);
    else this.#finishIfIdle();
  }

  /** Asks the executor to stop, once. If it refuses by throwing, its work goes on. */
  async cancel(): Promise<void> {
    if (this.#canceled) return;
    this.#canceled = true;
    await this.#channel.cancel().catch((error) => {
      this.#canceled = false;
      throw error;
    });
    this.#owner.release();
  }

  async #execute(request: ExecutorRequest): Promise<void> {
    this.#running++;
    await this.#channel.execute(request).catch((error) => this.#deliver((turn) => turn.crash(error)));
    this.#running--;
    this.#finishIfIdle();
  }

  #finishIfIdle(): void {
    if (this.#running > 0 || this.#held || (this.#detached && this.#current?.over === false)) return;
    if (this.#current?.over === false) this.#current.finish(this.#canceled);
    this.#owner.release();
  }

  #deliver(action: (turn: ExecutorTurn) => void): void {
    const last = this.#current;
    if (this.#held) this.#held.push(action);
    else if (last?.over === false) {
      action(last);
      if (this.#detached) this.#finishIfIdle();
    } else if (last?.awaitsAuthorization && !this.#canceled) {
      const held = [action];
      this.#held = held;
      this.#detached = this.#running === 0;
      void this.#owner.resume(last).then((begun) => {
        if (begun || this.#held !== held) return;
        this.#held = undefined;
        last.awaitsAuthorization = false;
        this.#finishIfIdle();
      });
    }
  }
}

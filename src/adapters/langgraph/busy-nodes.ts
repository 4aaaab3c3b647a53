import { AsyncResource } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { BaseCallbackHandler } from '@langchain/core/callbacks/base';
import type { TaskHandle } from '../../index.ts';
import { record } from '../frameworks/record.ts';

interface Node {
  ns: unknown;
  runId: string;
  parent: Node | undefined;
  /** How many recorded calls and inner nodes it is waiting for. */
  awaited: number;
}

/**
 * The journal cannot see a node's own code. If one branch waits while another is running such code, the turn would end, and
 * the next would run that node a second time. So an open group holds the turn meanwhile.
 */
export class BusyNodes {
  /** It tells of each node's start and end. */
  readonly handler: BaseCallbackHandler;
  readonly #hold: (until: Promise<void>) => void;
  readonly #running = new Map<unknown, Node>();
  /** The node that each open runnable is in. */
  readonly #nodeOf = new Map<string | undefined, Node>();
  #calls = 0;
  /** Calls from an unknown node. A running one may be waiting for them, so they prevent a hold that would never end. */
  #strayCalls = 0;
  #release: (() => void) | undefined;

  constructor(task: TaskHandle) {
    this.#hold = AsyncResource.bind((until: Promise<void>) => {
      record(task, `busy ${randomUUID()}`, () => until, { optional: true }).catch(() => {});
    });
    const handler = BaseCallbackHandler.fromMethods({
      handleChainStart: (...given: unknown[]) => {
        const [, , runId, parentRunId, , metadata] = given as [
          unknown,
          unknown,
          string,
          string,
          unknown,
          object,
        ];
        this.#started(runId, this.#nodeOf.get(parentRunId), Object(metadata).langgraph_checkpoint_ns);
      },
      handleChainEnd: (_output, runId) => this.#ended(runId),
      handleChainError: (_error, runId) => this.#ended(runId),
    });
    this.handler = Object.assign(handler, { awaitHandlers: true });
  }

  /** Notes that the node in this namespace is waiting for a recorded call. */
  async during<Result>(ns: unknown, call: Promise<Result>): Promise<Result> {
    const node = this.#running.get(ns);
    const count = (change: number) => {
      this.#calls += change;
      if (node) node.awaited += change;
      else this.#strayCalls += change;
      this.#update();
    };
    count(1);
    try {
      return await call;
    } finally {
      count(-1);
    }
  }

  #started(runId: string, enclosing: Node | undefined, ns: unknown): void {
    if (typeof ns !== 'string') return;
    let node = this.#running.get(ns);
    if (!node) {
      // A task of an entrypoint has its caller only in its namespace.
      const parent = enclosing ?? this.#running.get(ns.slice(0, ns.lastIndexOf('|')));
      node = { ns, runId, parent, awaited: 0 };
      this.#running.set(ns, node);
      if (parent) parent.awaited++;
      this.#update();
    }
    this.#nodeOf.set(runId, node);
  }

  #ended(runId: string): void {
    const node = this.#nodeOf.get(runId);
    this.#nodeOf.delete(runId);
    if (node?.runId !== runId) return;
    this.#running.delete(node.ns);
    if (node.parent) node.parent.awaited--;
    this.#update();
  }

  #update(): void {
    const isBusy = [...this.#running.values()].some(({ awaited }) => awaited === 0);
    if (isBusy && this.#calls > 0 && this.#strayCalls === 0) {
      if (!this.#release) this.#hold(new Promise((release) => (this.#release = release)));
      return;
    }
    this.#release?.();
    this.#release = undefined;
  }
}

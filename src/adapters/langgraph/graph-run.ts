import { AsyncLocalStorage } from 'node:async_hooks';
import { AsyncLocalStorageProviderSingleton } from '@langchain/core/singletons';
import type { TaskHandle } from '../../index.ts';
import type { LiveAnswer } from '../frameworks/answer.ts';
import type { RunOptions } from '../frameworks/options.ts';
import { record } from '../frameworks/record.ts';
import { BusyNodes } from './busy-nodes.ts';
import { digestOf } from './digest.ts';
import type { GraphLog } from './graph-log.ts';

/** One execution of the graph, or of a tool. After an interrupt the same code runs again, in a new frame. */
export interface Frame {
  readonly run: GraphRun;
  /** The tool call that it is, if it is one. */
  readonly tool?: string;
  /** The names that its calls have taken. */
  readonly taken: Set<string>;
}

/** It holds no frame inside a model call, whose inner calls are its own business. */
export const frames = new AsyncLocalStorage<Frame | undefined>();

const currentNode = () =>
  AsyncLocalStorageProviderSingleton.getRunnableConfig()?.metadata?.langgraph_checkpoint_ns;

/** Names the node's execution, which is the same after an interrupt or a crash. It comes from a stored checkpoint's id. */
export function placeOf({ tool }: Frame): string {
  return digestOf(`${tool ?? ''}/${currentNode() ?? ''}`);
}

/**
 * A checkpoint holds whole nodes. This records the calls inside a node, so that one which runs again gets their results. A
 * finished node does not run again, so every record is optional.
 */
export class GraphRun {
  readonly task: TaskHandle;
  readonly options: RunOptions;
  readonly answer: LiveAnswer;
  readonly nodes: BusyNodes;
  readonly #log: GraphLog;
  readonly #results = new Map<string, Promise<unknown>>();
  /** For each place, a digest of the input of each call that has begun there. */
  readonly #begun = new Map<string, string[]>();

  constructor(task: TaskHandle, options: RunOptions, answer: LiveAnswer, log: GraphLog) {
    this.task = task;
    this.options = options;
    this.answer = answer;
    this.nodes = new BusyNodes(task);
    this.#log = log;
    for (const { call } of log.own) if (call) this.#begunAt(call.place).push(call.digest);
  }

  /** Gives the result of `work`, which runs again only if it has failed. */
  once<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    let result = this.#results.get(name) as Promise<Result> | undefined;
    if (!result) {
      // The name depends on the last checkpoint, which must not be lost once the work has begun.
      result = this.#log.saved.then(() => record(this.task, name, work, { optional: true }));
      this.#results.set(name, result);
      result.catch(() => this.#results.delete(name));
    }
    return this.nodes.during(currentNode(), result).then((value) => structuredClone(value));
  }

  /**
   * Names a call that has no id. It is the earlier call here that had the same input, so parallel calls keep their results.
   * Otherwise it is the next one, so a prompt may hold the time or change with a deploy. With `isExact` that is an error, since
   * the call could get another's result, and the other be made twice.
   */
  nameOf(frame: Frame, what: string, input: unknown, { isExact = false } = {}): string {
    const place = `${what} ${placeOf(frame)}`;
    const digest = digestOf(JSON.stringify(input) ?? '');
    const begun = this.#begunAt(place);
    const free = begun.map((_, index) => index).filter((index) => !frame.taken.has(`${place} ${index}`));
    const index = free.find((index) => begun[index] === digest) ?? free[0] ?? begun.length;
    if (isExact && index < begun.length && begun[index] !== digest)
      throw new Error(
        `The node is running again, and gives ${what} another input than before. Make the input in currentTask().step`,
      );
    if (index === begun.length) {
      begun.push(digest);
      // `once` waits for this, and reports a failure.
      this.#log.add({ call: { place, digest } }).catch(() => {});
    }
    frame.taken.add(`${place} ${index}`);
    return `${place} ${index}`;
  }

  #begunAt(place: string): string[] {
    const begun = this.#begun.get(place) ?? [];
    this.#begun.set(place, begun);
    return begun;
  }
}

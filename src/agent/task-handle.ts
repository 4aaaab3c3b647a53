import { setImmediate as nextTick } from 'node:timers/promises';
import type { Message, TaskState } from '../protocol/types.ts';
import { agentMessage, statusEvent } from '../runtime/log/events.ts';
import type { Turn } from '../runtime/scheduler/turn.ts';
import { toDelegatedMessage } from './delegate-client.ts';
import { Delegation } from './delegation.ts';
import { addArtifact, addResult, streamArtifact } from './journal/artifacts.ts';
import { askQuestion, type Question, refusalOf } from './journal/questions.ts';
import { millisecondsOf, sleepFor } from './journal/sleeps.ts';
import { enclosingStep, readRetryPolicy, startStep } from './journal/steps.ts';
import { checkName, Streamed, toArtifact, toParts, toResultPart } from './outputs.ts';
import { type RequestFacts, RequestView } from './request.ts';
import type { Content, Run, TaskHandle } from './types.ts';

const DONE = Promise.resolve();

function whenCaughtUp(backlog: Promise<unknown> | undefined): Promise<void> {
  return backlog ? backlog.then(() => {}) : DONE;
}

/**
 * The methods are bound, so an agent may destructure them. They throw at once for a bad argument,
 * since a rejection would be lost on an agent that does not await them.
 */
class Handle extends RequestView implements TaskHandle {
  readonly id: string;
  readonly history: readonly Message[];
  readonly #turn: Turn;

  constructor(turn: Turn, facts: RequestFacts) {
    super(facts, turn);
    this.id = turn.id;
    this.history = turn.history;
    this.#turn = turn;
  }

  // Late output is dropped after a tick, so that a loop which ignores its signal cannot hog the process.
  readonly progress: TaskHandle['progress'] = (content) => {
    const turn = this.#turn;
    const message = agentMessage(turn, toParts(content, 'progress'));
    if (turn.over) return nextTick();
    if (turn.memory.replaying) return DONE;
    return whenCaughtUp(turn.writer.add(statusEvent(turn, 'TASK_STATE_WORKING', message)));
  };

  readonly artifact: TaskHandle['artifact'] = (artifact) => {
    const fields = toArtifact(artifact);
    return this.#turn.over ? nextTick() : whenCaughtUp(addArtifact(this.#turn, fields));
  };

  readonly stream: TaskHandle['stream'] = (name, chunks) => {
    checkName(name, 'stream');
    if (typeof chunks !== 'object' || !(Symbol.iterator in chunks || Symbol.asyncIterator in chunks)) {
      throw new TypeError('task.stream takes an iterable of strings or parts as its second argument');
    }
    return (
      refusalOf(this.#turn) ??
      this.#turn.activities.track(streamArtifact(this.#turn, name, chunks).then((text) => new Streamed(text)))
    );
  };

  readonly step: TaskHandle['step'] = (name, work, { retry } = {}) => {
    checkName(name, 'step');
    if (typeof work !== 'function') throw new TypeError('task.step takes a function as its second argument');
    return startStep(this.#turn, { name, work, retry: readRetryPolicy(retry) });
  };

  readonly delegate: TaskHandle['delegate'] = (name, client, message, options) => {
    const turn = this.#turn;
    checkName(name, 'delegate');
    if (typeof client?.wait !== 'function')
      throw new TypeError('task.delegate takes a client, from `await connect(url)`, as its second argument');
    const checked = toDelegatedMessage(turn.id, message, options);
    if (enclosingStep(turn)) throw new Error('task.delegate cannot be called inside a step');
    return refusalOf(turn) ?? turn.activities.watch(new Delegation(turn, name, client).run(checked));
  };

  readonly ask: TaskHandle['ask'] = (name, question) => this.#ask('ask', name, question);

  readonly authorize: TaskHandle['authorize'] = (name, prompt, { outOfBand = false } = {}) =>
    this.#ask('authorize', name, prompt, { outOfBand });

  readonly sleep: TaskHandle['sleep'] = (name, duration) => {
    checkName(name, 'sleep');
    const ms = millisecondsOf(duration, 'task.sleep(name, duration)');
    if (enclosingStep(this.#turn)) throw new Error('task.sleep cannot be called inside a step');
    return refusalOf(this.#turn) ?? sleepFor(this.#turn, name, ms);
  };

  readonly reject: TaskHandle['reject'] = (reason) => this.#end('TASK_STATE_REJECTED', reason);

  readonly fail: TaskHandle['fail'] = (reason) => this.#end('TASK_STATE_FAILED', reason);

  #ask<Answer>(
    method: string,
    name: string,
    question: Content,
    authorization?: Question['authorization'],
  ): Promise<Answer> {
    checkName(name, method);
    const parts = toParts(question, `question for task.${method}(name, question)`);
    if (enclosingStep(this.#turn)) throw new Error(`task.${method} cannot be called inside a step`);
    return refusalOf(this.#turn) ?? askQuestion(this.#turn, { name, parts, authorization });
  }

  #end(state: TaskState, reason: Content): Promise<void> {
    const turn = this.#turn;
    return turn.end(statusEvent(turn, state, agentMessage(turn, toParts(reason, 'reason'))));
  }
}

/** Runs the agent's code and settles the task by its outcome. Never rejects. */
export async function runTurn(turn: Turn, run: Run, facts: RequestFacts): Promise<void> {
  try {
    const result = toResultPart(await run(new Handle(turn, facts)));
    turn.wakeAt = undefined;
    turn.leaveDelegations();
    if (turn.activities.busy) await turn.activities.idle();
    turn.activities.throwUnheeded();
    if (turn.over || turn.question) return;
    if (result) addResult(turn, result);
    await turn.end(statusEvent(turn, 'TASK_STATE_COMPLETED'));
  } catch (error) {
    if (turn.over || turn.unwinding)
      turn.log.debug({ err: error, taskId: turn.id }, 'the agent threw after its turn was over');
    else await turn.crash(error);
  }
}

import { setImmediate as nextTick } from 'node:timers/promises';
import { agentMessage, statusEvent } from '../protocol/events.ts';
import type { Message, TaskState } from '../protocol/types.ts';
import { toDelegatedMessage } from './delegate-client.ts';
import { Delegation } from './delegation.ts';
import { addArtifact, addResult, streamArtifact } from './journal/artifacts.ts';
import { askQuestion, type Question, refusalOf } from './journal/questions.ts';
import type { AgentRun } from './journal/run.ts';
import { millisecondsOf, sleepFor } from './journal/sleeps.ts';
import { enclosingStep, readRetryPolicy, startStep } from './journal/steps.ts';
import { checkName, Streamed, toArtifact, toParts, toResultPart } from './outputs.ts';
import { RequestView } from './request.ts';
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
  readonly #run: AgentRun;

  constructor(run: AgentRun) {
    const { id: taskId, agent, owner, contextId, skill, input } = run.turn;
    const message = run.history[0] as Message;
    super(
      { store: run.store, scope: { agent, owner }, message, taskId, contextId, skill, ...input },
      run.turn,
    );
    this.id = run.turn.id;
    this.history = run.history;
    this.#run = run;
  }

  // Late output is dropped after a tick, so that a loop which ignores its signal cannot hog the process.
  readonly progress: TaskHandle['progress'] = (content) => {
    const run = this.#run;
    const message = agentMessage(run.turn, toParts(content, 'progress'));
    if (run.turn.over) return nextTick();
    if (run.memory.replaying) return DONE;
    return whenCaughtUp(run.turn.writer.add(statusEvent(run.turn, 'TASK_STATE_WORKING', message)));
  };

  readonly artifact: TaskHandle['artifact'] = (artifact) => {
    const fields = toArtifact(artifact);
    return this.#run.turn.over ? nextTick() : whenCaughtUp(addArtifact(this.#run, fields));
  };

  readonly stream: TaskHandle['stream'] = (name, chunks) => {
    checkName(name, 'stream');
    if (typeof chunks !== 'object' || !(Symbol.iterator in chunks || Symbol.asyncIterator in chunks)) {
      throw new TypeError('task.stream takes an iterable of strings or parts as its second argument');
    }
    return (
      refusalOf(this.#run) ??
      this.#run.activities.track(streamArtifact(this.#run, name, chunks).then((text) => new Streamed(text)))
    );
  };

  readonly step: TaskHandle['step'] = (name, work, { retry } = {}) => {
    checkName(name, 'step');
    if (typeof work !== 'function') throw new TypeError('task.step takes a function as its second argument');
    return startStep(this.#run, { name, work, retry: readRetryPolicy(retry) });
  };

  readonly delegate: TaskHandle['delegate'] = (name, client, message, options) => {
    const run = this.#run;
    checkName(name, 'delegate');
    if (typeof client?.wait !== 'function')
      throw new TypeError('task.delegate takes a client, from `await connect(url)`, as its second argument');
    const checked = toDelegatedMessage(run.turn.id, message, options);
    if (enclosingStep(run)) throw new Error('task.delegate cannot be called inside a step');
    return refusalOf(run) ?? run.activities.watch(new Delegation(run, name, client).run(checked));
  };

  readonly ask: TaskHandle['ask'] = (name, question) => this.#ask('ask', name, question);

  readonly authorize: TaskHandle['authorize'] = (name, prompt, { outOfBand = false } = {}) =>
    this.#ask('authorize', name, prompt, { outOfBand });

  readonly sleep: TaskHandle['sleep'] = (name, duration) => {
    checkName(name, 'sleep');
    const ms = millisecondsOf(duration, 'task.sleep(name, duration)');
    if (enclosingStep(this.#run)) throw new Error('task.sleep cannot be called inside a step');
    return refusalOf(this.#run) ?? sleepFor(this.#run, name, ms);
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
    if (enclosingStep(this.#run)) throw new Error(`task.${method} cannot be called inside a step`);
    return refusalOf(this.#run) ?? askQuestion(this.#run, { name, parts, authorization });
  }

  #end(state: TaskState, reason: Content): Promise<void> {
    const run = this.#run;
    return run.end(statusEvent(run.turn, state, agentMessage(run.turn, toParts(reason, 'reason'))));
  }
}

/** Runs the agent's code and settles the task by its outcome. Never rejects. */
export async function runAgentCode(run: AgentRun, code: Run): Promise<void> {
  try {
    const result = toResultPart(await code(new Handle(run)));
    run.wakeAt = undefined;
    run.leaveDelegations();
    if (run.activities.busy) await run.activities.idle();
    run.activities.throwUnobserved();
    if (run.turn.over || run.question) return;
    if (result) addResult(run, result);
    await run.end(statusEvent(run.turn, 'TASK_STATE_COMPLETED'));
  } catch (error) {
    if (run.turn.over || run.unwinding)
      run.turn.log.debug({ err: error, taskId: run.turn.id }, 'the agent threw after its turn was over');
    else {
      run.sendDiverged();
      await run.turn.crash(error);
    }
  }
}

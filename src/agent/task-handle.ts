import { setImmediate as nextTick } from 'node:timers/promises';
import * as z from 'zod';
import { describeViolations, quote } from '../protocol/errors.ts';
import { agentMessage, statusEvent } from '../protocol/events.ts';
import type { Message, Task, TaskState } from '../protocol/types.ts';
import type { TurnInput } from '../runtime/driver.ts';
import { millisecondsOf } from '../support/duration.ts';
import { WholeArtifacts } from './calls/artifact.ts';
import { conversationOf } from './calls/conversation.ts';
import { file } from './calls/file.ts';
import { group } from './calls/group.ts';
import { readOtherTasks } from './calls/other-tasks.ts';
import { patched } from './calls/patched.ts';
import { readRetryPolicy, step } from './calls/step.ts';
import { stream } from './calls/stream.ts';
import { checkBudget, reportUsage } from './calls/usage.ts';
import { ask, callbackUrl, inbox, receive, sleep, waitFor } from './calls/waits.ts';
import { toDelegationRequest } from './delegation/client.ts';
import { delegate } from './delegation/delegate.ts';
import { awaitCode } from './journal/call-promise.ts';
import { checkedAsIs, checkName, timeoutMsOf, toArtifact, toParts, toResultPart } from './outputs.ts';
import { inputFields, RequestView } from './request.ts';
import type { AgentRun } from './run/agent-run.ts';
import { type Schema, standardSchema } from './schemas/schema.ts';
import { readInput, toTypedResult } from './schemas/typed-skill.ts';
import { findSkill, runOf } from './skills.ts';
import type { Content, Conversation, TaskHandle } from './types.ts';

const DONE = Promise.resolve();

function whenCaughtUp(backlog: Promise<unknown> | undefined): Promise<void> {
  return backlog ? backlog.then(() => {}) : DONE;
}

/** A misspelt `timeout` would otherwise mean waiting for ever. */
const waitOptions = z.strictObject({ timeout: z.unknown().optional() }).default({});
const groupOptions = z.strictObject({ optional: z.boolean().default(false) }).prefault({});
const streamOptions = z.strictObject({ join: z.boolean().default(false) }).prefault({});

/**
 * The methods are bound, so an agent may destructure them. They throw at once for a bad argument,
 * since a rejection would be lost on an agent that does not await them.
 */
class Handle extends RequestView implements TaskHandle {
  readonly id: string;
  readonly history: readonly Message[];
  readonly startedVersion: string | undefined;
  input: unknown;
  readonly #run: AgentRun;
  readonly #artifacts: WholeArtifacts;
  #conversation: Conversation | undefined;

  constructor(run: AgentRun, artifacts: WholeArtifacts) {
    const { id: taskId, agent, owner, contextId, skill, input } = run.task;
    const message = run.history[0] as Message;
    super(
      {
        store: run.services.store,
        files: run.services.files,
        retry: run.withStore,
        scope: { agent, owner },
        message,
        taskId,
        contextId,
        skill,
        ...input,
      },
      run,
    );
    this.id = taskId;
    this.history = run.history;
    this.startedVersion = run.versioning.stored.startedVersion;
    this.#run = run;
    this.#artifacts = artifacts;
  }

  get conversation(): Conversation {
    this.#conversation ??= conversationOf(this.#run);
    return this.#conversation;
  }

  // Late output is dropped after a tick, so that a loop which ignores its signal cannot hog the process.
  readonly progress: TaskHandle['progress'] = (content) => {
    const run = this.#run;
    const message = agentMessage(run, toParts(content, 'progress'));
    if (run.journal.stopped || run.output.turn?.over) return nextTick();
    if (run.isRepeating) return DONE;
    run.question.isStatus = false;
    return whenCaughtUp(run.output.emit(statusEvent(run, 'TASK_STATE_WORKING', message)));
  };

  readonly artifact: TaskHandle['artifact'] = (artifact) => {
    const fields = toArtifact(artifact);
    const run = this.#run;
    if (run.journal.stopped) return nextTick();
    const backlog = this.#artifacts.add(fields);
    return whenCaughtUp(run.output.turn?.over ? run.untilLive().then(() => nextTick()) : backlog);
  };

  readonly file: TaskHandle['file'] = (name, body, options) => file(this.#run, name, body, options);

  readonly stream: TaskHandle['stream'] = (name, chunks, options) => {
    checkName(name, 'stream');
    if (typeof chunks !== 'object' || !(Symbol.iterator in chunks || Symbol.asyncIterator in chunks)) {
      throw new TypeError('task.stream takes an iterable of strings or parts as its second argument');
    }
    return stream(
      this.#run,
      name,
      chunks,
      checkedAsIs(streamOptions, options, 'options for task.stream').join,
    );
  };

  readonly step: TaskHandle['step'] = (name, work, { retry } = {}) => {
    checkName(name, 'step');
    if (typeof work !== 'function') throw new TypeError('task.step takes a function as its second argument');
    return step(this.#run, { name, work: (facts) => work(facts), retry: readRetryPolicy(retry) });
  };

  readonly group: TaskHandle['group'] = (name, work, options) => {
    checkName(name, 'group');
    if (typeof work !== 'function') throw new TypeError('task.group takes a function as its second argument');
    return group(
      this.#run,
      name,
      work,
      checkedAsIs(groupOptions, options, 'options for task.group').optional,
    );
  };

  readonly delegate: TaskHandle['delegate'] = (name, client, message, options) => {
    this.#checkWait(name, 'delegate');
    if (typeof client?.wait !== 'function')
      throw new TypeError('task.delegate takes a client, from `await connect(url)`, as its second argument');
    return delegate(this.#run, name, client, toDelegationRequest(this.id, message, options));
  };

  readonly ask = ((name: string, question: Content, { schema, ...options }: { schema?: unknown } = {}) => {
    const timeoutMs = this.#checkWait(name, 'ask', options);
    return ask(this.#run, {
      name,
      timeoutMs,
      parts: toParts(question, 'question for task.ask(name, question)'),
      schema: schema === undefined ? undefined : checkedAsIs(standardSchema, schema, 'schema for task.ask'),
    });
  }) as TaskHandle['ask'];

  readonly authorize: TaskHandle['authorize'] = (name, prompt, { outOfBand = false, ...options } = {}) => {
    const timeoutMs = this.#checkWait(name, 'authorize', options);
    const parts = toParts(prompt, 'question for task.authorize(name, question)');
    return ask(this.#run, { name, timeoutMs, parts, authorization: { outOfBand } });
  };

  readonly sleep: TaskHandle['sleep'] = (name, duration) => {
    this.#checkWait(name, 'sleep');
    return sleep(this.#run, name, millisecondsOf(duration, 'task.sleep(name, duration)'));
  };

  readonly waitFor: TaskHandle['waitFor'] = (name, options) =>
    waitFor(this.#run, name, this.#checkWait(name, 'waitFor', options));

  readonly receive: TaskHandle['receive'] = (name, options) =>
    receive(this.#run, name, this.#checkWait(name, 'receive', options));

  readonly inbox: TaskHandle['inbox'] = (name) => {
    checkName(name, 'inbox');
    return inbox(this.#run, name);
  };

  readonly callbackUrl: TaskHandle['callbackUrl'] = (name) => {
    checkName(name, 'callbackUrl');
    return callbackUrl(this.#run, name);
  };

  readonly patched: TaskHandle['patched'] = (name) => {
    checkName(name, 'patched');
    return patched(this.#run, name);
  };

  readonly usage: TaskHandle['usage'] = (tokens) => {
    reportUsage(this.#run, tokens);
    return DONE;
  };

  readonly checkBudget: TaskHandle['checkBudget'] = () => checkBudget(this.#run);

  readonly reject: TaskHandle['reject'] = (reason) => this.#end('TASK_STATE_REJECTED', reason);

  readonly fail: TaskHandle['fail'] = (reason) => this.#end('TASK_STATE_FAILED', reason);

  protected override readTasks(name: string, read: () => Promise<Task[]>): Promise<Task[]> {
    return readOtherTasks(this.#run, name, read);
  }

  /** Gives the timeout in milliseconds. */
  #checkWait(name: string, method: string, options?: unknown): number | undefined {
    checkName(name, method);
    if (this.#run.journal.context.inStep) throw new Error(`task.${method} cannot be called inside a step`);
    return timeoutMsOf(checkedAsIs(waitOptions, options, `options for task.${method}`).timeout, method);
  }

  #end(state: TaskState, reason: Content): Promise<never> {
    const run = this.#run;
    const status = statusEvent(run, state, agentMessage(run, toParts(reason, 'reason')));
    // The type lets a typed skill return it.
    return run.end({ status }) as Promise<never>;
  }
}

/** The agent's code for one task, and the handle that it is given. */
export class AgentCode {
  readonly artifacts: WholeArtifacts;
  readonly #run: AgentRun;
  readonly #handle: Handle;

  constructor(run: AgentRun) {
    this.artifacts = new WholeArtifacts(run);
    this.#run = run;
    this.#handle = new Handle(run, this.artifacts);
  }

  /** Says so if the agent no longer has the task's skill, or its side of a patch. */
  get missingCode(): string | undefined {
    const { skill } = this.#run.task;
    const isMissing = skill !== undefined && !findSkill(this.#run.services.agent, skill);
    return isMissing ? `The agent no longer has the skill ${quote(skill)}` : this.#run.versioning.missingPath;
  }

  setInput(input: TurnInput): void {
    Object.assign(this.#handle, inputFields(input));
  }

  /** Never rejects. */
  async run(): Promise<void> {
    const run = this.#run;
    const { agent } = run.services;
    const skill = findSkill(agent, run.task.skill);
    try {
      if (skill?.input && !(await this.#setTypedInput(skill.input))) return;
      if (run.journal.stopped) return;
      const returned = await awaitCode(() => runOf(agent, skill)(this.#handle));
      const isTyped = skill?.output !== undefined && !run.ending;
      void run.end({
        result: isTyped
          ? await toTypedResult(skill, skill.output as Schema, returned)
          : toResultPart(returned),
      });
    } catch (error) {
      void run.end({ error });
    }
  }

  /** Gives false if the code cannot run. The message was accepted, so only a change of the schema or the time leads to that. */
  async #setTypedInput(schema: Schema): Promise<boolean> {
    const checked = await readInput(this.#run, schema);
    if (!checked.violations) {
      this.#handle.input = checked.value;
      return true;
    }
    const problem = `The task's message does not fit the skill's input: ${describeViolations(checked.violations)}`;
    if (!this.#run.journal.replaying) void this.#handle.reject(problem);
    else this.#run.diverged(problem);
    return !this.#run.ending;
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { A2AError, type ErrorReason, hasReason, isRetryable } from '../protocol/errors.ts';
import { outputOf, textOf } from '../protocol/parts.ts';
import { describeState, isInterrupted, isTerminal } from '../protocol/task-state.ts';
import type { SendMessageResponse, Task } from '../protocol/types.ts';
import { throughJson } from '../support/json.ts';
import { WITH_TRACE } from '../support/trace.ts';
import { type DelegateClient, type DelegatedMessage, findBegunTask, hasMessage } from './delegate-client.ts';
import type { Slot } from './journal/journal.ts';
import { askQuestion, refusalOf, suspend } from './journal/questions.ts';
import type { AgentRun } from './journal/run.ts';
import { keyOf, type Step, startStep } from './journal/steps.ts';
import type { Authorization, Delegated } from './types.ts';

const RETRY = { attempts: 10, delayMs: 250, maxDelayMs: 30_000, when: isRetryable };
const CANCEL_ATTEMPTS = 5;

/** Refusals that another answer could avoid. */
const BAD_ANSWER: ErrorReason[] = ['CONTENT_TYPE_NOT_SUPPORTED', 'INVALID_PARAMS', 'REQUEST_TOO_LARGE'];

/** The other agent's task, and why it would not take the last answer, if it would not. */
type Seen = Task & { refusal?: string };

function inTrace(client: DelegateClient, run: AgentRun): DelegateClient {
  const { headers } = run.turn.traced;
  const traceable = client as { [WITH_TRACE]?(headers: object): DelegateClient };
  return (headers && traceable[WITH_TRACE]?.(headers)) ?? client;
}

/** One call of `task.delegate`. Each exchange with the other agent is a step, so a later turn goes on where this one stops. */
export class Delegation {
  readonly #run: AgentRun;
  readonly #name: string;
  readonly #client: DelegateClient;
  readonly #slot: Slot<'delegate'>;
  readonly #returned: Slot<'returned'>;
  readonly #since: number;
  readonly #watch = new AbortController();
  /** The opening message's latest attempt, which a cancel has to wait for. */
  #opening: Promise<SendMessageResponse> | undefined;

  constructor(run: AgentRun, name: string, client: DelegateClient) {
    this.#run = run;
    this.#name = name;
    this.#client = inTrace(client, run);
    this.#slot = run.memory.slot('delegate', name);
    this.#returned = run.memory.slot('returned', name);
    this.#since = this.#slot.recorded?.since ?? Date.now();
  }

  async run(message: DelegatedMessage): Promise<Delegated> {
    const run = this.#run;
    if (!this.#returned.recorded) {
      if (run.unwinding) {
        if (this.#slot.recorded) void this.cancel();
        return suspend();
      }
      run.delegations.add(this);
    }
    if (!this.#slot.recorded)
      run.turn.writer.remember(this.#slot.memo({ since: this.#since, input: run.turn.input }));

    const opened = await this.#step<SendMessageResponse>('send', ({ key, attempt }) => {
      this.#opening = this.#open(message, key, attempt > 1 || this.#slot.recorded !== undefined);
      return this.#opening;
    });
    const task = opened.task && (await this.#follow(opened.task));

    run.delegations.delete(this);
    if (!this.#returned.recorded) run.turn.writer.remember(this.#returned.memo({}));
    await run.memory.inOrder(this.#returned);
    return task ? this.#resultOf(task) : { text: textOf(opened.message), message: opened.message };
  }

  /** Stops waiting for the other agent, so that the turn can end. A later turn takes the wait up again. */
  suspendWait(): void {
    this.#watch.abort();
  }

  /** Cancels the other agent's task. Never rejects. */
  async cancel(): Promise<void> {
    const { log, id: taskId } = this.#run.turn;
    for (let attempt = 1; ; attempt++) {
      try {
        const id = await this.#remoteId();
        if (id) await this.#client.cancelTask(id);
        return;
      } catch (error) {
        if (hasReason(error, 'TASK_NOT_CANCELABLE')) return;
        if (!isRetryable(error) || attempt >= CANCEL_ATTEMPTS)
          return log.warn(
            { err: error, taskId, delegation: this.#name },
            'could not cancel a delegated task',
          );
      }
      await sleep(RETRY.delayMs * 2 ** attempt, undefined, { ref: false });
    }
  }

  #step<Result>(action: string, work: Step['work']): Promise<Result> {
    return startStep(this.#run, {
      name: `${this.#name}: ${action}`,
      parent: this.#slot.key,
      work,
      retry: RETRY,
    });
  }

  /** It takes no signal: a send that was cut off could leave a task whose id nobody knows. */
  async #open(message: DelegatedMessage, messageId: string, mayHaveBegun: boolean) {
    if (!(await this.#run.turn.writer.flush())) throw this.#run.turn.refusal;
    const id = mayHaveBegun && (await findBegunTask(this.#client, messageId, this.#since));
    if (id) return { task: await this.#client.getTask(id) };
    if (this.#run.turn.over) throw this.#run.turn.refusal;
    return this.#client.send(message, { messageId, returnImmediately: true });
  }

  async #follow(first: Task): Promise<Task> {
    const run = this.#run;
    let task: Seen = first;
    while (!isTerminal(task.status.state)) {
      if (this.#watch.signal.aborted) return suspend();
      const asking = task;
      if (isInterrupted(task.status.state)) {
        const answer = await (refusalOf(run) ?? this.#relayQuestion(asking));
        task = await this.#step('answer', ({ key }) => this.#answer(asking, answer, key));
      } else task = await this.#step('wait', () => this.#wait(asking));
    }
    return task;
  }

  async #wait(task: Task): Promise<Task> {
    const { signal } = this.#watch;
    return this.#client
      .wait(task.id, { signal })
      .catch((error) => (signal.aborted ? task : Promise.reject(error)));
  }

  #relayQuestion({ status: { state, message }, refusal }: Seen): Promise<Pick<Authorization, 'message'>> {
    const wantsAuthorization = state === 'TASK_STATE_AUTH_REQUIRED';
    const unspoken = `${this.#client.card.name} needs ${wantsAuthorization ? 'authorization' : 'more input'}.`;
    return askQuestion(this.#run, {
      name: this.#name,
      parts: [
        ...(refusal ? [{ text: refusal }] : []),
        ...(message?.parts.length ? message.parts : [{ text: unspoken }]),
      ],
      authorization: wantsAuthorization ? { outOfBand: false } : undefined,
    });
  }

  /** The task may have moved on: by a grant, or by this very answer before a crash. */
  async #answer(
    { id, contextId, status }: Task,
    { message }: Pick<Authorization, 'message'>,
    messageId: string,
  ) {
    const now = await this.#client.getTask(id);
    if (!message || !isDeepStrictEqual(throughJson(now.status), status) || hasMessage(now, messageId))
      return now;
    const { signal } = this.#run.turn;
    try {
      const { task } = await this.#client.send(message.parts, { messageId, taskId: id, contextId, signal });
      return task ?? (await this.#client.getTask(id));
    } catch (error) {
      if (!(error instanceof A2AError && BAD_ANSWER.includes(error.reason))) throw error;
      return { ...now, refusal: `That answer was not taken: ${error.message}` };
    }
  }

  async #remoteId(): Promise<string | undefined> {
    const sent = this.#run.memory.first('step', `${this.#name}: send`, this.#slot.key);
    const opened =
      sent.recorded && 'result' in sent.recorded
        ? (sent.recorded.result as SendMessageResponse)
        : await this.#opening?.catch(() => undefined);
    return opened ? opened.task?.id : findBegunTask(this.#client, keyOf(this.#run, sent), this.#since);
  }

  #resultOf(task: Task): Delegated {
    const { state, message } = task.status;
    if (state === 'TASK_STATE_COMPLETED')
      return { text: outputOf(task).map(textOf).filter(Boolean).join('\n'), task };
    const reason = textOf(message);
    const error = new Error(
      `The task at ${this.#client.card.name} ended as ${describeState(state)}${reason && `: ${reason}`}`,
    );
    // Not enumerable, so that a logged error does not carry the task's content.
    throw Object.defineProperty(error, 'task', { value: task });
  }
}

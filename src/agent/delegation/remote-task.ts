import { isDeepStrictEqual } from 'node:util';
import { A2AError, type ErrorReason, hasReason, isRetryable } from '../../protocol/errors.ts';
import { stableUrlOf, withUrls } from '../../protocol/files.ts';
import { answerFor } from '../../protocol/lenient/confirmations.ts';
import { questionText, textOf } from '../../protocol/parts.ts';
import { isQuestionNotOpen, isSameQuestion } from '../../protocol/questions.ts';
import { answerSchemaOf } from '../../protocol/schemas-extension.ts';
import { isInterrupted, isSettled, isTerminal } from '../../protocol/task-state.ts';
import type { Message, Part, SendMessageResponse, Task, TaskStatus } from '../../protocol/types.ts';
import { throughJson } from '../../support/json.ts';
import { type Step, step } from '../calls/step.ts';
import { ask } from '../calls/waits.ts';
import type { Call } from '../journal/call.ts';
import type { Send } from '../journal/format.ts';
import { toParts } from '../outputs.ts';
import type { AgentRun } from '../run/agent-run.ts';
import type { Authorization } from '../types.ts';
import { type DelegateClient, type DelegationRequest, findBegunTask, hasMessage } from './client.ts';
import type { KnownDelegation } from './delegated-tasks.ts';
import { DelegatedFiles } from './files.ts';
import { endedWithoutResult } from './latest-send.ts';
import { type SentMessage, sendOnStream } from './sent-message.ts';

const RETRY = { attempts: 10, delayMs: 250, maxDelayMs: 30_000, when: isRetryable };

/** Refusals that another answer could avoid. */
const BAD_ANSWER: ErrorReason[] = ['CONTENT_TYPE_NOT_SUPPORTED', 'INVALID_PARAMS', 'REQUEST_TOO_LARGE'];

/** After this long an answer has arrived, and its send only waits for the other agent's work. */
const ANSWER_IN_FLIGHT_MS = 2000;

/** The other agent's task, and why it would not take the last answer, if it would not. */
type Seen = Task & { refusal?: string };

/** A question that is shown again has a new timestamp, so its message tells. */
function asksTheSame(now: TaskStatus, before: TaskStatus): boolean {
  if (now.state !== before.state) return false;
  if (!before.message) return isDeepStrictEqual(throughJson(now), before);
  // Messages that a stream had before the question were put at its start, and a fetched task lacks them.
  if (!now.message) return true;
  const parts = before.message.parts.slice(-now.message.parts.length);
  const [one, other] = [now.message, { ...before.message, parts }].map(
    (message) => withUrls({ message }, stableUrlOf).message,
  );
  return isDeepStrictEqual(throughJson(one), other);
}

interface RemoteTaskOptions {
  client(): DelegateClient;
  known: KnownDelegation;
  request: DelegationRequest;
  /** Aborts when nothing waits for the task any more. */
  signal: AbortSignal;
}

/** Follows a delegated task to its end. Each exchange with the other agent is a step, so a later turn goes on from the last. */
export class RemoteTask {
  readonly #run: AgentRun;
  readonly #call: Call;
  readonly #options: RemoteTaskOptions;
  readonly #files: DelegatedFiles;
  /** The opening message's stream, until a wait takes it over. */
  #opened: SentMessage | undefined;

  constructor(run: AgentRun, call: Call, options: RemoteTaskOptions) {
    this.#run = run;
    this.#call = call;
    this.#options = options;
    this.#files = new DelegatedFiles(run, options, (action, work) => this.#step(action, work));
  }

  async follow(): Promise<SendMessageResponse> {
    const { inherited } = this.#call.entry;
    const found =
      inherited && (await this.#step<SendMessageResponse | undefined>('resume', () => this.#find(inherited)));
    let ended = found && (await this.#untilEnded(found));
    if (!ended || endedWithoutResult(ended)) {
      // A message that left no trace may yet arrive. With the same id, an agent that deduplicates takes it once.
      const sameId = found || inherited?.reply ? undefined : inherited?.messageId;
      ended = await this.#untilEnded(await this.#send(sameId));
    }
    return this.#files.inbound(ended) ?? ended;
  }

  /** What has come of a message that the failed task sent. Gives nothing if the other agent has no such task. */
  async #find({ messageId, at, reply }: Send): Promise<SendMessageResponse | undefined> {
    if (reply && (!reply.task || isTerminal(reply.task.status.state))) return reply;
    const client = this.#options.client();
    const id = reply?.task?.id ?? (await findBegunTask(client, messageId, at));
    try {
      return id === undefined ? undefined : { task: await client.getTask(id) };
    } catch (error) {
      if (hasReason(error, 'TASK_NOT_FOUND')) return undefined;
      throw error;
    }
  }

  async #send(messageId: string | undefined): Promise<SendMessageResponse> {
    const { known, request } = this.#options;
    const given = request.message as Pick<Message, 'parts'>;
    const uploading = this.#files.outbound(given.parts);
    const partsToSend = uploading && (await uploading);
    return this.#step<SendMessageResponse>('send', ({ key, attempt }) => {
      known.opening = this.#open(messageId ?? key, attempt > 1 || !this.#call.isNew, partsToSend);
      return known.opening;
    });
  }

  async #untilEnded(opened: SendMessageResponse): Promise<SendMessageResponse> {
    let task: Seen | undefined = opened.task;
    if (!task) return opened;
    // The id of the last question, if `onQuestion` answered it.
    let answeredItself: string | undefined;
    while (!isTerminal(task.status.state)) {
      const seen: Seen = task;
      if (!isInterrupted(seen.status.state)) {
        task = await this.#step<Task>('wait', (_step, call) =>
          this.#inBackground(call, 0, () => this.#wait(seen.id)),
        );
        continue;
      }
      const { message } = seen.status;
      const isAskedAgain =
        message !== undefined && isSameQuestion(message.messageId, answeredItself) && answerSchemaOf(message);
      if (answeredItself !== undefined && (seen.refusal || isAskedAgain))
        throw new Error(`onQuestion gave an answer that was refused. ${seen.refusal ?? textOf(message)}`);
      const copying = this.#files.inbound({ status: seen.status });
      const shown = copying ? { ...seen, ...(await copying) } : seen;
      const own = await this.#answerItself(shown);
      const parts = own ?? (await this.#askCaller(shown)).message?.parts;
      const uploading = this.#files.outbound(parts);
      const partsToSend = uploading && (await uploading);
      answeredItself = own && (message?.messageId ?? '');
      task = await this.#step<Seen>('answer', ({ key }, call) =>
        this.#inBackground(call, ANSWER_IN_FLIGHT_MS, async () =>
          this.#answer(seen, partsToSend ? await partsToSend() : parts, key),
        ),
      );
    }
    return { task };
  }

  #step<Result>(action: string, work: Step['work']): Promise<Result> {
    const name = `${this.#call.record.name}: ${action}`;
    return step(this.#run, { name, work, retry: RETRY, signal: this.#options.signal });
  }

  /** From `afterMs` on, the turn may end while `work` goes on. Its result then begins the next turn. */
  async #inBackground<Result>(call: Call, afterMs: number, work: () => Promise<Result>): Promise<Result> {
    const { journal, backgroundJobs } = this.#run;
    const timer = setTimeout(() => {
      if (call.background) return;
      call.background = true;
      journal.wake();
    }, afterMs);
    // The job lasts through the step's retries, until its call is closed.
    backgroundJobs.set(call, this.#call.entry.from ?? Date.now());
    call.onClosed = () => backgroundJobs.delete(call);
    return work().finally(() => clearTimeout(timer));
  }

  /** It takes no signal: a send that was cut off could leave a task whose id nobody knows. */
  async #open(
    messageId: string,
    mayHaveBegun: boolean,
    partsToSend?: () => Promise<Part[]>,
  ): Promise<SendMessageResponse> {
    const { request, signal } = this.#options;
    const client = this.#options.client();
    await this.#run.output.commit();
    signal.throwIfAborted();
    const id = mayHaveBegun && (await findBegunTask(client, messageId, this.#call.entry.from ?? 0));
    if (id) return { task: await client.getTask(id) };
    const message = partsToSend
      ? { ...(request.message as Message), parts: await partsToSend() }
      : request.message;
    signal.throwIfAborted();
    this.#opened = await sendOnStream(client, message, { messageId, signal });
    return this.#opened?.result ?? client.send(message, { messageId, returnImmediately: true });
  }

  #wait(id: string): Promise<Task> {
    const opened = this.#opened;
    this.#opened = undefined;
    return opened?.result.task && !isSettled(opened.result.task.status.state)
      ? opened.settled()
      : this.#options.client().wait(id, { signal: this.#options.signal });
  }

  async #answerItself({ refusal: _none, ...task }: Seen): Promise<Part[] | undefined> {
    const { onQuestion } = this.#options.request;
    const { state, message } = task.status;
    if (!onQuestion || state !== 'TASK_STATE_INPUT_REQUIRED') return undefined;
    const { journal } = this.#run;
    return journal.perform({
      kind: 'handler',
      composite: true,
      name: this.#call.record.name,
      async start(call) {
        const content = await journal.within(call, () =>
          onQuestion({ text: questionText(message), schema: answerSchemaOf(message), message, task }),
        );
        return {
          value:
            content === undefined || content === null
              ? undefined
              : toParts(content, 'answer from onQuestion'),
        };
      },
    });
  }

  #askCaller({ status: { state, message }, refusal }: Seen): Promise<Pick<Authorization, 'message'>> {
    const { context, entry, record } = this.#call;
    const wantsAuthorization = state === 'TASK_STATE_AUTH_REQUIRED';
    const fallback = `${this.#options.client().card.name} needs ${wantsAuthorization ? 'authorization' : 'more input'}.`;
    const question = {
      name: record.name,
      parts: [
        ...(refusal ? [{ text: refusal }] : []),
        ...(message?.parts.length ? message.parts : [{ text: fallback }]),
      ],
      jsonSchema: answerSchemaOf(message),
      authorization: wantsAuthorization ? { outOfBand: false } : undefined,
    };
    // Format 1 recorded these questions beside the delegation, not inside it.
    return ask(this.#run, question, entry.legacy && { scope: context.scope, parent: this.#call });
  }

  /** The task may have moved on: by a grant, by a timeout of its own, or by this very answer before a crash. */
  async #answer(
    { id, contextId, status }: Task,
    parts: Part[] | undefined,
    messageId: string,
  ): Promise<Seen> {
    const { signal } = this.#options;
    const client = this.#options.client();
    const read = await client.getTask(id);
    if (!parts || hasMessage(read, messageId)) return read;
    // An agent may work for a while with its question still open.
    const now = isSettled(read.status.state) ? read : await this.#wait(id);
    if (!asksTheSame(now.status, status)) return now;
    const metadata = status.message && { inReplyTo: status.message.messageId };
    try {
      const message = { parts: answerFor(status.message, parts), metadata };
      // On a stream, a request for authorization that is old cannot be told from a new one.
      const sent =
        status.state === 'TASK_STATE_INPUT_REQUIRED'
          ? await sendOnStream(client, message, { messageId, to: now, signal })
          : undefined;
      if (sent?.result.task) return await sent.settled();
      const { task } =
        sent?.result ?? (await client.send(message, { messageId, taskId: id, contextId, signal }));
      return task ?? (await client.getTask(id));
    } catch (error) {
      if (isQuestionNotOpen(error)) return client.getTask(id);
      if (!(error instanceof A2AError && BAD_ANSWER.includes(error.reason))) throw error;
      return { ...now, refusal: `That answer was not taken: ${error.message}` };
    }
  }
}

import { createInterface } from 'node:readline';
import type { AgentClient } from '../../client/agent-client.ts';
import { isQuestionNotOpen } from '../../protocol/questions.ts';
import { describeState, isInterrupted, isTerminal } from '../../protocol/task-state.ts';
import type { Part, Task } from '../../protocol/types.ts';
import { protocolAt } from '../../protocol/versions.ts';
import { Condition } from '../../support/condition.ts';
import { activity } from '../activity.ts';
import { connectWithFlags } from '../connect-options.ts';
import type { ConnectionFlags } from '../connection-flags.ts';
import { EXIT, reportFailure } from '../exit.ts';
import { LiveTurn } from '../live-turn.ts';
import { attachFiles, filePart } from '../message-parts.ts';
import { printNextStep } from '../next-step.ts';
import { printJson, remark } from '../output.ts';
import { Transcript } from '../transcript.ts';

type ChatFlags = ConnectionFlags & { taskId?: string; contextId?: string; skill?: string };

const HELP =
  '/file <path> attaches a file, /cancel ends the task, /new begins another conversation, and /quit leaves.';

const COMMAND = /^\/(file|cancel|new|help)(?:\s+(.*))?$/;
const isCommand = (line: string) => COMMAND.test(line.trim()) || line.trim() === '/quit';

/** Each message answers the task that waits, if one does, and otherwise begins another in the same context. */
class Conversation {
  task: Task | undefined;
  /** The lines that wait for their turn. */
  readonly queued: string[] = [];
  readonly #isLive: boolean;
  readonly #agent: AgentClient;
  readonly #flags: ChatFlags;
  readonly #signal: AbortSignal | undefined;
  #ids: Pick<ChatFlags, 'taskId' | 'contextId'>;
  #attached: Part[] = [];
  #running: AbortController | undefined;
  #liveTurn: LiveTurn | undefined;

  constructor(agent: AgentClient, flags: ChatFlags, signal: AbortSignal | undefined) {
    // Piped lines all come at once, and each is meant to follow the answer to the one before.
    this.#isLive = Boolean(
      process.stdin.isTTY && agent.card.capabilities.streaming && protocolAt(agent.interface)?.hasTimeline,
    );
    this.#agent = agent;
    this.#flags = flags;
    this.#signal = signal;
    this.#ids = { taskId: flags.taskId, contextId: flags.contextId };
  }

  /** While the agent answers on a live stream, a line goes to its task at once. Lines keep their order. */
  typed(line: string): void {
    const turn = this.queued.length === 0 ? this.#liveTurn : undefined;
    if (turn && line.trim() === '/cancel') this.interrupt();
    else if (!turn || isCommand(line) || (line.trim() && !turn.add(line))) this.queued.push(line);
  }

  async take(line: string): Promise<void> {
    const [, command, argument = ''] = COMMAND.exec(line.trim()) ?? [];
    if (command === 'file')
      this.#attached.push(
        ...(await attachFiles(this.#agent, [filePart(argument)], this.#signal, this.#attached)),
      );
    else if (command === 'cancel') await this.#cancel();
    else if (command === 'new') [this.#ids, this.#attached, this.task] = [{}, [], undefined];
    else if (command === 'help') remark(HELP);
    else if (line.trim()) await this.#say(line);
  }

  /** Returns whether there was a message under way. Its task is then canceled. */
  interrupt(): boolean {
    this.#running?.abort();
    return this.#running !== undefined;
  }

  async #say(text: string): Promise<void> {
    const stop = new AbortController();
    const signal = this.#signal ? AbortSignal.any([this.#signal, stop.signal]) : stop.signal;
    const skill = this.#ids.taskId === undefined ? this.#flags.skill : undefined;
    const [parts, options] = [[{ text }, ...this.#attached.splice(0)], { ...this.#ids, skill, signal }];
    const turn = this.#isLive ? new LiveTurn(this.#agent, parts, options) : undefined;
    const historyLength = this.#flags.output === 'json' ? undefined : 2;
    const events = turn ?? this.#agent.stream(parts, { ...options, historyLength });
    const transcript = new Transcript();
    const showAll = async () => {
      for await (const event of events) {
        if (this.#flags.output === 'json') printJson(event, 'line');
        else if (!turn?.isOwn(event)) transcript.show(event);
        this.#ids.contextId ??= event.message?.contextId;
      }
    };
    [this.#running, this.#liveTurn] = [stop, turn];
    try {
      // The activity line would erase what the user is typing.
      await (turn ? showAll() : activity.during(showAll));
    } catch (error) {
      if (isQuestionNotOpen(error)) await this.#catchUp(transcript);
      if (!stop.signal.aborted) throw error;
    } finally {
      [this.#running, this.#liveTurn] = [undefined, undefined];
      this.queued.unshift(...(turn?.tooLate ?? []));
      transcript.end(this.#flags.output === 'json' ? undefined : events.task);
      if (events.task) this.#note(events.task);
    }
    if (stop.signal.aborted && events.task) await this.#cancel();
  }

  /** Shows what the task needs now, so that the next line answers that. */
  async #catchUp(transcript: Transcript): Promise<void> {
    const task = await this.#agent.getTask(this.#ids.taskId as string, { signal: this.#signal });
    if (this.#flags.output === 'json') printJson({ task }, 'line');
    else
      transcript.show({
        statusUpdate: { taskId: task.id, contextId: task.contextId ?? '', status: task.status },
      });
    this.#note(task);
  }

  async #cancel(): Promise<void> {
    const id = this.task && !isTerminal(this.task.status.state) ? this.task.id : this.#ids.taskId;
    if (id === undefined) return remark('There is no task to cancel.');
    this.#note(await this.#agent.cancelTask(id, { signal: this.#signal }));
  }

  #note(task: Task): void {
    const { state } = task.status;
    this.task = task;
    this.#ids = { taskId: isInterrupted(state) ? task.id : undefined, contextId: task.contextId };
    if (isTerminal(state) && state !== 'TASK_STATE_COMPLETED') remark(`[${describeState(state)}]`);
  }
}

/** On a terminal the user may try again after an error. Piped input stops at the first error. */
export async function chatCommand(url: string, flags: ChatFlags): Promise<void> {
  const { agent, signal } = await connectWithFlags(url, flags);
  const conversation = new Conversation(agent, flags, signal);
  const terminal = process.stdin.isTTY === true;
  const lines = createInterface({
    input: process.stdin,
    output: terminal ? process.stderr : undefined,
    terminal,
    prompt: '> ',
  });
  let isOpen = true;
  const input = new Condition();
  lines.on('SIGINT', () => conversation.interrupt() || lines.close());
  lines.on('line', (line) => {
    conversation.typed(line);
    input.changed();
  });
  lines.on('close', () => {
    isOpen = false;
    input.changed();
  });
  const prompt = () => terminal && isOpen && lines.prompt();
  if (terminal) remark(`${agent.card.name}: ${agent.card.description}\n${HELP}`);
  prompt();
  for (;;) {
    await input.until(() => conversation.queued.length > 0 || !isOpen);
    const line = conversation.queued.shift();
    if (line === undefined || line.trim() === '/quit') break;
    const code = await conversation.take(line).then(() => EXIT.ok, reportFailure);
    if (code !== EXIT.ok && (!terminal || signal?.aborted)) {
      process.exitCode = code;
      break;
    }
    prompt();
  }
  lines.close();
  if (conversation.task) printNextStep(conversation.task, url, flags);
}

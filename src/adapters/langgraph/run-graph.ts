import { AIMessage, BaseMessage, coerceMessageLikeToMessage, HumanMessage } from '@langchain/core/messages';
import { mergeConfigs, Runnable } from '@langchain/core/runnables';
import { AsyncLocalStorageProviderSingleton } from '@langchain/core/singletons';
import { Command, type LangGraphRunnableConfig } from '@langchain/langgraph';
import { dataOf, type TaskHandle } from '../../index.ts';
import { type Final, type LiveAnswer, streamAnswer } from '../frameworks/answer.ts';
import { ambient } from '../frameworks/context.ts';
import { checkFinishReason } from '../frameworks/finish-reason.ts';
import { otherCopyOf, type RunOptions, readOptions, type Settings } from '../frameworks/options.ts';
import { contentOf, messagePieces, type Piece } from '../frameworks/prompt.ts';
import { TaskCheckpointer } from './checkpointer.ts';
import { type Change, GraphLog } from './graph-log.ts';
import { frames, GraphRun } from './graph-run.ts';
import { type Interrupt, resumeValueFor } from './interrupts.ts';
import { recordModelCalls } from './model-calls.ts';
import { recordToolCalls } from './tool-calls.ts';

/** A compiled graph, an entrypoint, or an agent from LangChain's `createAgent`. */
interface Graph<State> {
  invoke(input: never, config?: never): Promise<State>;
}

/** The options of `runGraph`. */
export interface GraphRunOptions<State = unknown> extends RunOptions {
  /** The graph's input, in place of the task's message. */
  input?: unknown;
  /** Makes the result from the graph's last state. A string is the answer, and other JSON is structured output. */
  output?(state: State): unknown;
  /** Passed to the graph, for `context`, `recursionLimit`, `callbacks` and the like. */
  config?: LangGraphRunnableConfig;
}

interface Pregel {
  channels?: object;
  interruptBefore?: string | string[];
  interruptAfter?: string | string[];
}

/** An agent from `createAgent` has its graph inside it. */
const pregelOf = (graph: object): Pregel => Reflect.get(graph, 'graph') ?? graph;

function toBlock(piece: Piece) {
  if ('text' in piece) return { type: 'text', text: piece.text };
  const { base64, mediaType, filename } = piece;
  return mediaType.startsWith('image/')
    ? { type: 'image_url', image_url: { url: `data:${mediaType};base64,${base64}` } }
    : { type: 'file', source_type: 'base64', mime_type: mediaType, data: base64, metadata: { filename } };
}

async function inputOf(task: TaskHandle, { channels = {} }: Pregel): Promise<unknown> {
  if (!('messages' in channels)) return task.input ?? dataOf(task.message) ?? task.text;
  // A run that has a checkpoint does not need its input again.
  const read = () => messagePieces(task);
  const pieces = (await task.group('input', read, { optional: true })) as Piece[];
  return { messages: [new HumanMessage({ content: contentOf(pieces, toBlock) })] };
}

const setsResponse = ({ writes }: Change) =>
  writes?.rows.some(([, , channel]) => channel === 'structuredResponse');

function defaultOutput(state: unknown, { earlier, own }: GraphLog, options: Settings): unknown {
  const { structuredResponse, messages } = Object(state);
  // The thread still has the response to an earlier task.
  const isStale = earlier.some(setsResponse) && !own.some(setsResponse);
  if (structuredResponse !== undefined && !isStale) return structuredResponse;
  if (BaseMessage.isInstance(state)) return state.text;
  if (!Array.isArray(messages)) return state;
  const last = messages.length > 0 ? coerceMessageLikeToMessage(messages.at(-1)) : undefined;
  if (!last || last.type === 'human')
    throw new Error(
      'The graph added no message. Give runGraph an `output` that makes the result from its state',
    );
  if (AIMessage.isInstance(last)) {
    if (last.tool_calls?.length || last.invalid_tool_calls?.length)
      throw new Error('The graph ended at a tool call that did not run, with no answer');
    const { finish_reason, stop_reason, finishReason, incomplete_details } = Object(last.response_metadata);
    checkFinishReason(finish_reason ?? stop_reason ?? finishReason ?? incomplete_details?.reason, options);
  }
  return last.text;
}

const BREAKPOINTS =
  'runGraph does not stop at interruptBefore or interruptAfter. Call interrupt() in the node instead';

async function loop(
  task: TaskHandle,
  graph: Graph<unknown>,
  { input, output, config, ...options }: GraphRunOptions & Settings,
  answer: LiveAnswer,
): Promise<Final> {
  const log = new GraphLog(task, options.name);
  await log.load();
  const run = new GraphRun(task, options, answer, log);
  const threadId = task.conversationKey;
  const configurable = {
    ...config?.configurable,
    thread_id: threadId,
    __pregel_checkpointer: new TaskCheckpointer(log, threadId, options.history),
  };
  const signal = config?.signal ? AbortSignal.any([config.signal, task.signal]) : task.signal;

  async function advance(from: unknown): Promise<void> {
    const { callbacks } = mergeConfigs(config, { callbacks: [run.nodes.handler] });
    const settings = { ...config, callbacks, configurable, signal, durability: 'sync', streamMode: 'values' };
    const state = await frames.run({ run, taken: new Set() }, () =>
      graph.invoke(from as never, settings as never),
    );
    const interrupts: Interrupt[] | undefined = Object(state).__interrupt__;
    if (interrupts?.length === 0) throw new Error(BREAKPOINTS);
    if (interrupts) return log.add({ interrupts });
    const result = output ? await output(state) : defaultOutput(state, log, options);
    return log.add({ final: typeof result === 'string' ? { text: result } : { data: result } });
  }

  for (;;) {
    const { final, interrupts } = log.own.at(-1) ?? {};
    if (final) {
      await log.joinThread();
      return final;
    }
    if (interrupts) {
      const resume: Record<string, unknown> = {};
      for (const interrupt of interrupts)
        resume[interrupt.id as string] = await run.once(`interrupt ${interrupt.id}`, () =>
          resumeValueFor(task, options, interrupt),
        );
      await advance(new Command({ resume }));
    } else if (log.own.some(({ checkpoint }) => checkpoint)) await advance(null);
    else await advance(input ?? (await inputOf(task, pregelOf(graph))));
  }
}

/**
 * Runs a LangGraph graph for a task, with its checkpoints in the task's store and the conversation as its thread. Every
 * model call and tool call is recorded, the answer is streamed, and `interrupt` asks the caller. Gives `{ text }`, or the
 * structured output.
 *
 * @example
 * defineAgent({ name, description, version, resumable: true, run: (task) => runGraph(task, graph) });
 */
export function runGraph<State, Result = { readonly text: string }>(
  task: TaskHandle,
  graph: Graph<State>,
  options: GraphRunOptions<State> = {},
): Promise<Result> {
  if (typeof graph?.invoke !== 'function')
    throw new TypeError('runGraph takes the task, and then a compiled graph');
  if (!(pregelOf(graph) instanceof Runnable)) throw new TypeError(otherCopyOf('@langchain/core'));
  const { interruptBefore, interruptAfter } = pregelOf(graph);
  // After a crash, LangGraph would run past a breakpoint that nobody has answered.
  if (interruptBefore?.length || interruptAfter?.length) throw new TypeError(BREAKPOINTS);
  const { input, output, config, ...common } = options;
  const checked = { ...readOptions(common), input, output, config } as GraphRunOptions & Settings;
  recordModelCalls();
  recordToolCalls();
  const result = streamAnswer(task, checked.name, (answer) =>
    // Inside another graph's context, LangGraph would take this one for a subgraph.
    AsyncLocalStorageProviderSingleton.getInstance().run(undefined, () =>
      ambient.run({ task }, () => loop(task, graph, checked, answer)),
    ),
  );
  return result as Promise<Result>;
}

/** Records the calls of every LangChain tool inside `runGraph`. */

import { ensureConfig } from '@langchain/core/runnables';
import { AsyncLocalStorageProviderSingleton } from '@langchain/core/singletons';
import { StructuredTool, type ToolRunnableConfig } from '@langchain/core/tools';
import { Command, isCommand, isGraphInterrupt, isParentCommand, ParentCommand } from '@langchain/langgraph';
import { v5 } from 'uuid';
import { callTool } from '../frameworks/tool-call.ts';
import { digestOf } from './digest.ts';
import { type Frame, frames, placeOf } from './graph-run.ts';
import { type Interrupt, resumeValueFor } from './interrupts.ts';
import { fromJson, toJson } from './serde.ts';

const { call } = StructuredTool.prototype;

/** A tool gives a value or a command. A graph inside it may throw a command to its parent. */
type Ending = { value: unknown } | { command: ConstructorParameters<typeof Command>[0]; isThrown?: true };

const fieldsOf = ({ update, goto, graph, resume }: Command) => ({ update, goto, graph, resume });

/**
 * LangGraph matches answers to interrupts, and subgraphs to checkpoints, by their order in the node. Parallel tools share a
 * node, so one could get another's approval. Here each call keeps its own count.
 */
function isolated(config: ToolRunnableConfig, name: string, answers: unknown[], resumeMap: object) {
  const { __pregel_scratchpad: shared, __pregel_send: send, __pregel_resuming } = config.configurable ?? {};
  const scratchpad = {
    ...shared,
    interruptCounter: -1,
    resume: [...answers],
    nullResume: undefined,
    subgraphCounter: Buffer.from(digestOf(name), 'base64url').readUIntBE(0, 6),
  };
  const configurable = {
    ...config.configurable,
    __pregel_scratchpad: scratchpad,
    __pregel_send: (writes: [string, unknown][]) =>
      send?.(writes.filter(([channel]) => channel !== '__resume__')),
    __pregel_resume_map: resumeMap,
    __pregel_resuming: __pregel_resuming || Object.keys(resumeMap).length > 0,
  };
  return { scratchpad, config: { ...config, configurable } };
}

/** An interrupt is asked from inside the tool's group, and then the tool runs again from its top. */
async function throughInterrupts(
  { run }: Frame,
  name: string,
  given: ToolRunnableConfig,
  attempt: (config: ToolRunnableConfig) => Promise<unknown>,
): Promise<Ending> {
  const ask = (about: string, interrupt: Interrupt) =>
    run.once(`interrupt ${about}`, () => resumeValueFor(run.task, run.options, interrupt));
  const answers: unknown[] = [];
  let resumeMap: Record<string, unknown> = {};
  for (;;) {
    const { scratchpad, config } = isolated(given, name, answers, resumeMap);
    try {
      const value = await frames.run({ run, tool: name, taken: new Set() }, () =>
        AsyncLocalStorageProviderSingleton.runWithConfig(config, () => attempt(config)),
      );
      return isCommand(value) ? { command: fieldsOf(value) } : { value };
    } catch (error) {
      if (isParentCommand(error)) return { command: fieldsOf(error.command), isThrown: true };
      if (!isGraphInterrupt(error) || error.interrupts.length === 0) throw error;
      resumeMap = {};
      const isOwn = scratchpad.interruptCounter >= answers.length;
      for (const interrupt of error.interrupts)
        if (isOwn) answers.push(await ask(`${name} ${answers.length}`, interrupt));
        else resumeMap[interrupt.id as string] = await ask(interrupt.id as string, interrupt);
    }
  }
}

async function callInFrame(this: StructuredTool, ...given: Parameters<typeof call>): Promise<unknown> {
  const frame = frames.getStore();
  if (!frame) return call.apply(this, given);
  const { run } = frame;
  const [input, options, tags] = given;
  const config: ToolRunnableConfig = ensureConfig(options);
  const id = config.toolCall?.id;
  const what = `tool ${this.name}`;
  // Some providers repeat ids, so the input is part of the name. It comes from a recorded response.
  const name = id
    ? `${what} ${placeOf(frame)} ${id} ${digestOf(JSON.stringify(input) ?? '')}`
    : run.nameOf(frame, what, input, { isExact: true });
  // The name comes from a checkpoint's random id, and stays the same when a node tries a failed call again.
  const key = v5(name, v5.URL);
  const json = await run.once(name, () =>
    callTool(run.task, run.options, { name: this.name, input, id, key }, async () =>
      toJson(await throughInterrupts(frame, name, config, (own) => call.call(this, input, own, tags))),
    ),
  );
  const ending = await fromJson<Ending>(json);
  if ('value' in ending) return ending.value;
  if (ending.isThrown) throw new ParentCommand(new Command(ending.command));
  return new Command(ending.command);
}

/** Like models, tools have no hook that can answer for them. Outside `runGraph` this does nothing. */
export function recordToolCalls(): void {
  Object.assign(StructuredTool.prototype, { call: callInFrame });
}

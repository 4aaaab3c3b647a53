/** Makes each run of the SDK inside a task durable. */
import { type Agent, type Handoff, Runner, RunState } from '@openai/agents';
import { type Frame, frames, newFrame } from './frame.ts';
import { durableModel, durableProvider } from './model.ts';
import { durableTool } from './tools.ts';

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own way to say any agent
export type AnyAgent = Agent<any, any>;

/** Stands in for the agent and those it hands over to, which other tasks share and which stay as they are. */
export function durableAgent(first: AnyAgent, frame: Frame): AnyAgent {
  const standIns = new Map<AnyAgent, AnyAgent>();

  function durableHandoff(handoff: Handoff): Handoff {
    return handoff.clone({
      agent: standIn(handoff.agent),
      onInvokeHandoff: async (context, input) => standIn(await handoff.onInvokeHandoff(context, input)),
    });
  }

  function standIn(agent: AnyAgent): AnyAgent {
    const known = standIns.get(agent);
    if (known) return known;
    const own: Partial<AnyAgent> = {
      model: typeof agent.model === 'string' ? agent.model : durableModel(agent.model),
      async getAllTools(...given) {
        if (agent.outputGuardrails.length > 0) frame.isGuarded = true;
        return (await agent.getAllTools(...given)).map((tool) => durableTool(tool, frame));
      },
      getEnabledHandoffs: async (context) => (await agent.getEnabledHandoffs(context)).map(durableHandoff),
    };
    const made: AnyAgent = Object.assign(Object.create(agent), own);
    standIns.set(agent, made).set(made, made);
    return made;
  }

  return standIn(first);
}

export function makeDurable({ config }: Runner): void {
  config.modelProvider = durableProvider(config.modelProvider);
  if (typeof config.model === 'object') config.model = durableModel(config.model);
}

export const plainRun = Runner.prototype.run;

/** `agent.asTool()` and guardrails begin runs of their own, and the SDK has no hook for them. Outside a task this does nothing. */
export function recordInnerRuns(): void {
  Runner.prototype.run = runInFrame as Runner['run'];
}

function runInFrame(this: Runner, agent: AnyAgent, ...rest: unknown[]): unknown {
  const outer = frames.getStore();
  if (!outer) return Reflect.apply(plainRun, this, [agent, ...rest]);
  if (rest[0] instanceof RunState) throw new TypeError('A run inside runAgent cannot resume a RunState');
  const count = (outer.runs.get(agent.name) ?? 0) + 1;
  outer.runs.set(agent.name, count);
  const frame = newFrame(outer, `${outer.prefix}${agent.name} ${count}: `);
  makeDurable(this);
  return frames.run(frame, () => Reflect.apply(plainRun, this, [durableAgent(agent, frame), ...rest]));
}

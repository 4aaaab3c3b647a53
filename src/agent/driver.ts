import { LRUCache } from 'lru-cache';
import { A2AError } from '../protocol/errors.ts';
import { agentMessage } from '../protocol/events.ts';
import { isTerminal } from '../protocol/task-state.ts';
import type { Driver, Turn } from '../runtime/driver.ts';
import { withinTrace } from '../support/trace.ts';
import type { Agent } from './define-agent.ts';
import { cleanUp } from './delegation/clean-up.ts';
import { DelegatedTasks } from './delegation/delegated-tasks.ts';
import { toParts } from './outputs.ts';
import { RequestView } from './request.ts';
import { grantFor } from './run/grants.ts';
import { LiveRun, type LiveServices } from './run/live-run.ts';
import { inherit } from './run/retry.ts';
import { newTask, readTask } from './run/stored-task.ts';
import { WarmRuns } from './run/warm-runs.ts';
import { checkInput } from './schemas/typed-skill.ts';
import { checkModes, chooseSkill, findSkill, runOf } from './skills.ts';

export interface AgentDriverOptions
  extends Pick<
    LiveServices,
    | 'store'
    | 'files'
    | 'fileHost'
    | 'log'
    | 'leaseMs'
    | 'listsQuestions'
    | 'callbackUrl'
    | 'countDivergence'
    | 'metering'
    | 'assertionFor'
  > {
  /** After how many waits a paused run is kept in memory. */
  warmAfterWaits?: number;
}

async function runTurn(services: LiveServices, turn: Turn): Promise<void> {
  if (turn.opening) return new LiveRun(services, turn, newTask(turn.opening)).start();
  const isCleanup = isTerminal(turn.state);
  const warm = services.warmRuns.take(turn.id, turn.fence - 2);
  if (warm && !isCleanup && (await warm.continueIn(turn))) return;
  // A task that was ended while it was paused has had one more change of fence.
  if (isCleanup) services.warmRuns.take(turn.id, turn.fence - 3)?.discard();
  warm?.discard();

  const stored = await turn
    .withRetry(() => readTask(services.store, turn.id))
    .catch((error) => turn.loseStore(error));
  if (!stored || turn.over) return;
  if (isCleanup) return cleanUp(services, turn, stored);
  if (!stored.retryOf || stored.journal.header) return new LiveRun(services, turn, stored).start();
  await inherit(services, turn, stored.retryOf);
  return turn.over ? undefined : runTurn(services, turn);
}

/** Drives an agent whose `run` and `reply` are in this process. */
export function agentDriver(agent: Agent, { warmAfterWaits, ...options }: AgentDriverOptions): Driver {
  const { store, files, log, metering } = options;
  const services: LiveServices = {
    ...options,
    agent,
    delegatedTasks: new DelegatedTasks(log),
    warmRuns: new WarmRuns(warmAfterWaits),
    held: new LRUCache({ max: 10_000 }),
  };
  return {
    id: agent.id,
    version: agent.version,
    resumable: agent.resumable,
    readsSignals: true,
    repliesOnly: ![agent, ...agent.skills, ...agent.extendedSkills].some(({ run }) => run),

    async accept({ request, context }) {
      const skill = chooseSkill(agent, request.message);
      checkModes(agent, skill, request);
      if (!agent.reply) runOf(agent, skill);
      if (skill?.input) await checkInput(skill, skill.input, request.message);
      const refusal = metering.hasBudget && (await metering.refusalFor(context.caller));
      if (refusal) throw new A2AError('RESOURCE_EXHAUSTED', refusal);
      return skill?.id;
    },
    reply:
      agent.reply &&
      (async ({ request: { message }, context, scope, input }, contextId, skill) => {
        const request = new RequestView(
          { store, files, scope, message, contextId, skill, ...input },
          context,
        );
        const content = await withinTrace(input.trace, () => agent.reply?.(request));
        if (content !== undefined && content !== null)
          return agentMessage({ contextId }, toParts(content, 'reply'));
        // Throws if there is no `run` to go on to.
        return void runOf(agent, findSkill(agent, skill));
      }),
    acceptFollowUp: ({ request }, head) => checkModes(agent, findSkill(agent, head.skill), request),
    run: (turn) => runTurn(services, turn),
    grant: (head, name) => grantFor(store, head, name),
    hasHeldTasks: () => services.held.size > 0,
    close: () => services.warmRuns.clear(),
  };
}

import { agentMessage } from '../protocol/events.ts';
import type { Driver, TaskReads } from '../runtime/driver.ts';
import type { Log } from '../support/log.ts';
import { withinTrace } from '../support/trace.ts';
import type { Agent } from './define-agent.ts';
import { prepareGrant } from './grants.ts';
import { AgentRun } from './journal/run.ts';
import { unwind } from './journal/unwinding.ts';
import { toParts } from './outputs.ts';
import { RequestView } from './request.ts';
import { checkModes, chooseSkill, findSkill, runOf } from './skills.ts';
import { runAgentCode } from './task-handle.ts';

/** Drives an agent whose `run` and `reply` are in this process. */
export function agentDriver(agent: Agent, store: TaskReads, log: Log): Driver {
  const runs = new Map<string, AgentRun>();
  const start = (run: AgentRun) => runAgentCode(run, runOf(agent, findSkill(agent, run.turn.skill)));
  return {
    id: agent.id,
    resumable: agent.resumable,
    repliesOnly: ![agent, ...agent.skills, ...agent.extendedSkills].some(({ run }) => run),

    accept({ request }) {
      const skill = chooseSkill(agent, request.message);
      checkModes(agent, skill, request);
      if (!agent.reply) runOf(agent, skill);
      return skill?.id;
    },
    reply:
      agent.reply &&
      (async ({ request: { message }, context, scope, input }, contextId, skill) => {
        const request = new RequestView({ store, scope, message, contextId, skill, ...input }, context);
        const content = await withinTrace(input.trace, () => agent.reply?.(request));
        if (content !== undefined && content !== null)
          return agentMessage({ contextId }, toParts(content, 'reply'));
        // Throws if there is no `run` to go on to.
        return void runOf(agent, findSkill(agent, skill));
      }),
    acceptFollowUp: ({ request }, head) => checkModes(agent, findSkill(agent, head.skill), request),

    async run(turn) {
      const run = new AgentRun(turn, store, () => runs.get(turn.id) === run && runs.delete(turn.id));
      runs.set(turn.id, run);
      if (!turn.opening) await run.load().catch((error) => turn.loseStore(error));
      if (!turn.over) await start(run);
    },
    ended(head) {
      if (runs.get(head.id)?.delegations.size) return;
      unwind(head, { store, log, resumable: agent.resumable, start }).catch((err) =>
        log.warn({ err, taskId: head.id }, 'could not look for delegated tasks to cancel'),
      );
    },
    grant: (head, name, value) => prepareGrant(store, head, name, value),
  };
}

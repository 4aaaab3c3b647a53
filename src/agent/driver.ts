import type { AgentService } from '../protocol/service.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { createAgentService, type ExtendedCard } from '../runtime/service/agent-service.ts';
import type { Agent } from './define-agent.ts';
import { LocalIntake } from './local-intake.ts';
import { findSkill, runOf } from './skills.ts';
import { runTurn } from './task-handle.ts';

/** The operations of an agent whose code runs in this process. */
export function serveLocalAgent(runtime: Runtime, agent: Agent, extendedCard?: ExtendedCard): AgentService {
  const { host } = runtime;
  const turns = runtime.add({
    id: agent.id,
    resumable: agent.resumable,
    drive: (turn, facts) => runTurn(turn, runOf(agent, findSkill(agent, facts.skill)), facts),
  });
  return createAgentService({ host, turns, extendedCard, intake: new LocalIntake(agent, host, turns) });
}

import type { AgentService } from '../../protocol/service.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { createAgentService, type ExtendedCard } from '../../runtime/service/agent-service.ts';
import { Openings } from '../../runtime/service/provisional-intake.ts';
import { cancelUpstream } from './cancel.ts';
import { firstTurn } from './first-turn.ts';
import { laterTurn } from './later-turn.ts';
import { Relay } from './relay.ts';
import { RemoteIntake } from './remote-intake.ts';
import type { Upstream } from './upstream.ts';

/** The operations of an agent that runs elsewhere. Its tasks are mirrored into our log, and callers only ever read that. */
export function serveRemoteAgent(
  runtime: Runtime,
  id: string,
  upstream: Upstream,
  extendedCard?: ExtendedCard,
): AgentService {
  const { host } = runtime;
  const openings = new Openings();
  const turns = runtime.add({
    id,
    resumable: true,
    drive(turn, facts) {
      const opening = openings.take(turn.id);
      return opening
        ? firstTurn(new Relay(upstream, turn, facts), opening)
        : laterTurn(upstream, turn, facts);
    },
    abandoned: (taskId) => openings.abandon(taskId),
  });
  return createAgentService({
    host,
    turns,
    extendedCard,
    intake: new RemoteIntake(upstream, host, turns, openings),
    stop: (head, request, context) =>
      cancelUpstream(upstream, host.taskLog.store, { head, request, context }),
  });
}

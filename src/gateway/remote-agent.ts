import { A2AError } from '../protocol/errors.ts';
import type { AgentService } from '../protocol/service.ts';
import { createAgentService, type ExtendedCard } from '../runtime/agent-service.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { cancelUpstream } from './cancel.ts';
import { type Opening, Relay } from './relay.ts';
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
  const openings = new Map<string, Opening>();
  const turns = runtime.add({
    id,
    resumable: true,
    drive(turn, facts) {
      const relay = new Relay(upstream, turn, facts);
      const opening = openings.get(turn.id);
      openings.delete(turn.id);
      return opening
        ? relay.open(opening).catch((error) => {
            opening.reject(error);
            throw error;
          })
        : relay.resume();
    },
    abandoned: (taskId) =>
      openings
        .get(taskId)
        ?.reject(
          new A2AError('UNAVAILABLE', 'The task was lost before it was sent', { retryAfterSeconds: 1 }),
        ),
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

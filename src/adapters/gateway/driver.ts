import type { Driver, TaskReads } from '../../runtime/driver.ts';
import { cancelUpstream } from './cancel.ts';
import { firstTurn } from './first-turn.ts';
import { checkAnswer, forwardMessage } from './follow-ups.ts';
import { laterTurn } from './later-turn.ts';
import { Relay } from './relay.ts';
import type { Upstream } from './upstream.ts';

export { Upstream } from './upstream.ts';

/** Drives an agent that runs elsewhere. Its tasks are mirrored into our log, and callers read only that. */
export function gatewayDriver(id: string, upstream: Upstream, store: TaskReads): Driver {
  return {
    id,
    resumable: true,
    provisional: true,
    // While the upstream is down, messages are refused, and so can be retried.
    async accept({ request }) {
      if (!upstream.known) await upstream.ready().catch((error) => Promise.reject(upstream.explain(error)));
      const { skills, extendedSkills } = upstream.profile;
      return [...skills, ...extendedSkills].find((skill) => skill.id === request.message.metadata?.skillId)
        ?.id;
    },
    acceptFollowUp: (send, head) => checkAnswer(upstream, store, send, head),
    forward: (send, head) => forwardMessage(upstream, store, send, head),
    run: (turn) =>
      turn.pendingSend
        ? firstTurn(new Relay(upstream, turn, store), turn.pendingSend)
        : laterTurn(upstream, turn, store),
    cancel: (head, request, context) => cancelUpstream(upstream, store, { head, request, context }),
  };
}

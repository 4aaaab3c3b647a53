import type { FileHost } from '../../files/files.ts';
import type { Driver, TaskReads } from '../../runtime/driver.ts';
import { cancelUpstream } from './cancel.ts';
import { firstTurn } from './first-turn.ts';
import { checkAnswer, forwardMessage } from './follow-ups.ts';
import { laterTurn } from './later-turn.ts';
import { Relay } from './relay.ts';
import type { Upstream } from './upstream.ts';

export { Upstream } from './upstream.ts';

/** Drives an agent that runs elsewhere. Its tasks are mirrored into our log, and callers read only that. */
export function gatewayDriver(id: string, upstream: Upstream, store: TaskReads, host: FileHost): Driver {
  return {
    id,
    resumable: true,
    provisional: true,
    // While the upstream is down, messages are refused, and so can be retried.
    async accept({ request }) {
      if (!upstream.known) await upstream.ready().catch((error) => Promise.reject(upstream.explain(error)));
      upstream.refuseItsFiles(request.message, host.files);
      const { skills, extendedSkills } = upstream.profile;
      return [...skills, ...extendedSkills].find((skill) => skill.id === request.message.metadata?.skillId)
        ?.id;
    },
    async acceptFollowUp(send, head) {
      await checkAnswer(upstream, store, send, head);
      upstream.refuseItsFiles(send.request.message, host.files);
    },
    forward: (send, head) => forwardMessage(upstream, store, host, send, head),
    run: (turn) =>
      turn.pendingSend
        ? firstTurn(new Relay(upstream, turn, store, host), turn.pendingSend)
        : laterTurn(upstream, turn, store, host),
    cancel: (head, request, context) => cancelUpstream(upstream, store, { head, request, context }),
  };
}

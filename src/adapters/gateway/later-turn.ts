import type { RequestFacts } from '../../agent/request.ts';
import { hasReason } from '../../protocol/errors.ts';
import { isInterrupted, isTerminal } from '../../protocol/task-state.ts';
import type { Task, TaskStatus } from '../../protocol/types.ts';
import { agentMessage, failureEvent, statusEvent } from '../../runtime/log/events.ts';
import { readSnapshot } from '../../runtime/log/task-reader.ts';
import { messageAfter } from '../../runtime/log/turn-message.ts';
import type { Turn } from '../../runtime/scheduler/turn.ts';
import { CUT_OFF } from './first-turn.ts';
import { type Link, readLink } from './link.ts';
import { Relay } from './relay.ts';
import type { Upstream } from './upstream.ts';
import { wasRefused } from './upstream-errors.ts';

/** A look holds a running place, so an upstream that hangs must not be able to take them all. */
const LOOK_TIMEOUT_MS = 5000;
const MOST_LOOKS_AT_ONCE = 4;

/** The upstream's task, if it has left the state that ours waits in. An outage changes nothing. */
async function look(relay: Relay, { state }: TaskStatus): Promise<Task | undefined> {
  const { upstream } = relay;
  if (upstream.looks >= MOST_LOOKS_AT_ONCE) return undefined;
  upstream.looks++;
  try {
    const theirs = await relay.fetch(AbortSignal.timeout(LOOK_TIMEOUT_MS));
    return theirs.status.state === state ? undefined : theirs;
  } catch (error) {
    if (hasReason(error, 'TASK_NOT_FOUND')) throw error;
    return undefined;
  } finally {
    upstream.looks--;
  }
}

function askAgain(relay: Relay, { status }: Task, why: string): Promise<void> {
  const { turn } = relay;
  const notice = agentMessage(turn, [
    { text: `${why}. The question is still open: answer it in a new message.` },
  ]);
  turn.log.warn({ taskId: turn.id }, 'an answer did not get to the upstream agent');
  return relay.wait(status, statusEvent(turn, status.state, notice));
}

/** That the answer may have gone is committed first, so that it goes at most once. */
async function sendAnswer(relay: Relay, answerAfter: number, theirs: Task): Promise<void> {
  const { turn, facts } = relay;
  const link = relay.link as Link;
  const answer = await turn.persist(() => messageAfter(facts.store, turn.id, answerAfter));
  relay.remember({ ...link, answered: answerAfter });
  if (!(await turn.writer.flush())) return;
  const follower = await relay.send(answer, link);
  await relay.follow(follower).catch((error) => {
    if (follower.task || !wasRefused(error) || !isInterrupted(theirs.status.state)) throw error;
    return askAgain(relay, theirs, `The answer was not taken. ${relay.upstream.explain(error).message}`);
  });
}

/** Brings an answer, looks at a waiting task, or takes over from a turn that was cut off or lost touch. */
export async function laterTurn(upstream: Upstream, turn: Turn, facts: RequestFacts): Promise<void> {
  const [link, { task: stored }] = await turn.persist(() =>
    Promise.all([readLink(facts.store, turn.id), readSnapshot(facts.store, turn.id, { artifacts: true })]),
  );
  if (!link) return turn.end(failureEvent(turn, CUT_OFF));
  const relay = new Relay(upstream, turn, facts, { link, stored });
  const { answerAfter } = turn.input;
  try {
    const theirs = await (isInterrupted(stored.status.state) ? look(relay, stored.status) : relay.fetch());
    if (!theirs) return await relay.wait(stored.status);
    relay.mirror.working();
    const { state, message } = theirs.status;
    if (answerAfter === undefined || isTerminal(state)) return await relay.followFrom(theirs);
    if (answerAfter !== link.answered) return await sendAnswer(relay, answerAfter, theirs);
    const isOldQuestion =
      isInterrupted(state) && turn.history.some(({ messageId }) => messageId === message?.messageId);
    await (isOldQuestion
      ? askAgain(relay, theirs, 'The answer may not have arrived')
      : relay.followFrom(theirs));
  } catch (error) {
    await relay.recover(error);
  }
}

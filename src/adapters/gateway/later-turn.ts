import type { FileHost } from '../../files/files.ts';
import { hasReason, messageOf } from '../../protocol/errors.ts';
import { agentMessage, failureEvent, statusEvent } from '../../protocol/events.ts';
import { answerFor } from '../../protocol/lenient/confirmations.ts';
import { isQuestionNotOpen, withInReplyTo, withoutInReplyTo } from '../../protocol/questions.ts';
import { isInterrupted, isTerminal } from '../../protocol/task-state.ts';
import type { Part, Task, TaskStatus } from '../../protocol/types.ts';
import type { TaskReads, Turn } from '../../runtime/driver.ts';
import { readSnapshot } from '../../store/task-store.ts';
import { messageAfter } from '../message-after.ts';
import { CUT_OFF } from './first-turn.ts';
import { asksAnother, type Link, readLink } from './link.ts';
import { Relay } from './relay.ts';
import type { Upstream } from './upstream.ts';
import { wasRefused } from './upstream-errors.ts';

/** A poll holds a worker slot, so an upstream that hangs must not be able to take them all. */
const POLL_TIMEOUT_MS = 5000;
const MAX_CONCURRENT_POLLS = 4;

/** The upstream's task, if it no longer waits for what ours does. An outage changes nothing. */
async function poll(relay: Relay, { state }: TaskStatus): Promise<Task | undefined> {
  const { upstream } = relay;
  if (upstream.polls >= MAX_CONCURRENT_POLLS) return undefined;
  upstream.polls++;
  try {
    const theirs = await relay.fetch(AbortSignal.timeout(POLL_TIMEOUT_MS));
    return theirs.status.state === state && !asksAnother(theirs, relay.link as Link) ? undefined : theirs;
  } catch (error) {
    if (hasReason(error, 'TASK_NOT_FOUND')) throw error;
    return undefined;
  } finally {
    upstream.polls--;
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

/** The attempt is committed before the answer is sent, so that it is sent at most once. */
async function sendAnswer(relay: Relay, answerAfter: number, theirs: Task): Promise<void> {
  const { turn, store } = relay;
  const link = relay.link as Link;
  const answer = await turn.withRetry(() => messageAfter(store, turn.id, answerAfter));
  let parts: Part[];
  try {
    parts = answerFor(theirs.status.message, answer.parts, link.question);
  } catch (error) {
    return askAgain(relay, theirs, `The answer was not taken. ${messageOf(error)}`);
  }
  relay.remember({ ...link, answered: answerAfter });
  if (!(await turn.writer.flush())) return;
  // The caller may have named a notice of ours, which the upstream does not know.
  const follower = await relay.send(
    withInReplyTo(withoutInReplyTo({ ...answer, parts }), link.question),
    link,
  );
  await relay.follow(follower).catch(async (error) => {
    if (!follower.task && isQuestionNotOpen(error)) {
      const notice = agentMessage(turn, [
        { text: 'The answer was not taken: its question was no longer open.' },
      ]);
      turn.writer.add(statusEvent(turn, 'TASK_STATE_WORKING', notice));
      return relay.followFrom(await relay.fetch());
    }
    if (follower.task || !wasRefused(error) || !isInterrupted(theirs.status.state)) throw error;
    return askAgain(relay, theirs, `The answer was not taken. ${relay.upstream.explain(error).message}`);
  });
}

/** Brings an answer, polls a waiting task, or takes over from a turn that was cut off or lost touch. */
export async function laterTurn(
  upstream: Upstream,
  turn: Turn,
  store: TaskReads,
  host: FileHost,
): Promise<void> {
  const [link, { task: stored }] = await turn.withRetry(() =>
    Promise.all([readLink(store, turn.id), readSnapshot(store, turn.id, { artifacts: true })]),
  );
  if (!link) return turn.end(failureEvent(turn, CUT_OFF));
  const relay = new Relay(upstream, turn, store, host, { link, stored });
  const { answerAfter } = turn.input;
  try {
    const theirs = await (isInterrupted(stored.status.state) ? poll(relay, stored.status) : relay.fetch());
    if (!theirs) return await relay.wait(stored.status);
    relay.mirror.working();
    const { state, message } = theirs.status;
    if (answerAfter === undefined || isTerminal(state)) return await relay.followFrom(theirs);
    if (answerAfter !== link.answered) return await sendAnswer(relay, answerAfter, theirs);
    const isOldQuestion = isInterrupted(state) && relay.mirror.hasMessage(message);
    await (isOldQuestion
      ? askAgain(relay, theirs, 'The answer may not have arrived')
      : relay.followFrom(theirs));
  } catch (error) {
    await relay.recover(error);
  }
}

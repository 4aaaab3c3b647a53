import { setImmediate as nextTick } from 'node:timers/promises';
import { textOf } from '../../protocol/parts.ts';
import { OUT_OF_BAND } from '../../protocol/task-state.ts';
import type { Part } from '../../protocol/types.ts';
import { agentMessage, statusEvent } from '../../runtime/log/events.ts';
import type { Turn } from '../../runtime/scheduler/turn.ts';
import type { QuestionMemo, Slot } from './journal.ts';

/** A pause is no exception, so no `catch` can swallow it. The waiting code is simply garbage collected. */
export function suspend(): Promise<never> {
  return new Promise(() => {});
}

/** What a call that could have effects gets once the turn is over. */
export function refusalOf(turn: Turn): Promise<never> | undefined {
  if (!turn.over) return undefined;
  return turn.pausing
    ? suspend()
    : turn.activities.track(nextTick().then(() => Promise.reject(turn.refusal)));
}

async function answerTo(turn: Turn, slot: Slot<'ask'>, { questionId, authorization }: QuestionMemo) {
  await turn.memory.inOrder(slot);
  if (authorization?.grant) return { granted: true, value: authorization.grant.value, text: '' };
  const asked = turn.history.findIndex(
    ({ messageId, role }) => role === 'ROLE_AGENT' && messageId === questionId,
  );
  const message = turn.history[asked + 1];
  if (turn.unwinding && !message) return suspend();
  if (asked < 0 || !message) throw new Error(`The history of task ${turn.id} lacks the answer to a question`);
  return { text: textOf(message), message, ...(authorization && { granted: false }) };
}

export interface Question {
  name: string;
  parts: Part[];
  /** Makes it a request for authorization. */
  authorization?: { outOfBand: boolean };
}

/** Gives the answer if an earlier turn asked this question. Otherwise asks it, and ends the turn. */
export function askQuestion<Answer>(turn: Turn, { name, parts, authorization }: Question): Promise<Answer> {
  const slot = turn.memory.slot('ask', name);
  if (slot.recorded) return answerTo(turn, slot, slot.recorded) as Promise<Answer>;
  if (!turn.question && !turn.unwinding) {
    const question = agentMessage(turn, parts);
    if (authorization?.outOfBand) question.metadata = { [OUT_OF_BAND]: true };
    const state = authorization ? 'TASK_STATE_AUTH_REQUIRED' : 'TASK_STATE_INPUT_REQUIRED';
    const memo = slot.memo({
      questionId: question.messageId,
      authorization: authorization && { name, input: turn.input },
    });
    turn.question = { status: () => statusEvent(turn, state, question), memo };
    turn.leaveDelegations();
    turn.pause();
  }
  return suspend();
}

import { setImmediate as nextTick } from 'node:timers/promises';
import { agentMessage, statusEvent } from '../../protocol/events.ts';
import { textOf } from '../../protocol/parts.ts';
import { OUT_OF_BAND } from '../../protocol/task-state.ts';
import type { Part } from '../../protocol/types.ts';
import type { QuestionMemo, Slot } from './journal.ts';
import type { AgentRun } from './run.ts';

/** A pause is no exception, so no `catch` can swallow it. The waiting code is simply garbage collected. */
export function suspend(): Promise<never> {
  return new Promise(() => {});
}

/** What a call that could have effects gets once the turn is over. */
export function refusalOf(run: AgentRun): Promise<never> | undefined {
  if (!run.turn.over) return undefined;
  return run.pausing
    ? suspend()
    : run.activities.track(nextTick().then(() => Promise.reject(run.turn.refusal)));
}

async function answerTo(run: AgentRun, slot: Slot<'ask'>, { questionId, authorization }: QuestionMemo) {
  await run.memory.inOrder(slot);
  if (authorization?.grant) return { granted: true, value: authorization.grant.value, text: '' };
  const asked = run.history.findIndex(
    ({ messageId, role }) => role === 'ROLE_AGENT' && messageId === questionId,
  );
  const message = run.history[asked + 1];
  if (run.unwinding && !message) return suspend();
  if (asked < 0 || !message)
    throw new Error(`The history of task ${run.turn.id} lacks the answer to a question`);
  return { text: textOf(message), message, ...(authorization && { granted: false }) };
}

export interface Question {
  name: string;
  parts: Part[];
  /** Makes it a request for authorization. */
  authorization?: { outOfBand: boolean };
}

/** Gives the answer if an earlier turn asked this question. Otherwise asks it, and ends the turn. */
export function askQuestion<Answer>(
  run: AgentRun,
  { name, parts, authorization }: Question,
): Promise<Answer> {
  const slot = run.memory.slot('ask', name);
  if (slot.recorded) return answerTo(run, slot, slot.recorded) as Promise<Answer>;
  if (!run.question && !run.unwinding) {
    const question = agentMessage(run.turn, parts);
    if (authorization?.outOfBand) question.metadata = { [OUT_OF_BAND]: true };
    const state = authorization ? 'TASK_STATE_AUTH_REQUIRED' : 'TASK_STATE_INPUT_REQUIRED';
    const memo = slot.memo({
      questionId: question.messageId,
      authorization: authorization && { name, input: run.turn.input },
    });
    run.question = { status: () => statusEvent(run.turn, state, question), memo };
    run.leaveDelegations();
    run.pause();
  }
  return suspend();
}

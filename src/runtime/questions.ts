import { textOf } from '../protocol/parts.ts';
import type { Part, TaskState } from '../protocol/types.ts';
import type { Answer } from './agent-types.ts';
import { agentMessage, statusEvent } from './events.ts';
import type { Turn } from './turn.ts';

/** A pause is no exception, so no `catch` can swallow it. The waiting code is simply garbage collected. */
export function suspend(): Promise<never> {
  return new Promise(() => {});
}

async function answerTo(turn: Turn, slot: { key: string }, questionId: string): Promise<Answer> {
  await turn.memory.inOrder(slot);
  const asked = turn.history.findIndex(
    ({ messageId, role }) => role === 'ROLE_AGENT' && messageId === questionId,
  );
  const message = turn.history[asked + 1];
  if (asked < 0 || !message) throw new Error(`The history of task ${turn.id} lacks the answer to a question`);
  return { text: textOf(message), message };
}

/** Gives the answer if an earlier turn asked this question. Otherwise asks it, and ends the turn. */
export function askQuestion(turn: Turn, name: string, state: TaskState, parts: Part[]): Promise<Answer> {
  const slot = turn.memory.slot('ask', name);
  if (slot.recorded) return answerTo(turn, slot, slot.recorded.questionId);
  if (!turn.pausing) {
    turn.pausing = true;
    const question = agentMessage(turn, parts);
    // Steps under way must be recorded first, or the next turn would run them again.
    void turn.activities
      .idle()
      .then(() =>
        turn.end(statusEvent(turn, state, question), slot.memo({ questionId: question.messageId })),
      );
  }
  return suspend();
}

/** Decides which of a task's questions a message answers. */
import { answersNothing, inReplyToOf, isSameQuestion, questionNotOpen } from '../../protocol/questions.ts';
import { isInterrupted } from '../../protocol/task-state.ts';
import { isOpen } from '../../protocol/v1_1/elicitations.ts';
import { readSnapshot, type TaskHead, type TaskStore } from '../../store/task-store.ts';
import type { IncomingSend } from './intake.ts';

const NO_CONTENT = { artifacts: false, historyLength: 0 };

/** The id of the question that the task's status shows or has shown. Only a driver that reads signals keeps one open while it works. */
export async function shownQuestion(store: TaskStore, head: TaskHead): Promise<string | undefined> {
  if (head.question !== undefined || !isInterrupted(head.state)) return head.question;
  const { task } = await readSnapshot(store, head.id, NO_CONTENT);
  return task.status.message?.messageId ?? '';
}

/** The log may list a question that has just timed out. Its signal shows that it has. */
async function listedQuestions(store: TaskStore, { id }: TaskHead): Promise<string[]> {
  const { task } = await readSnapshot(store, id, { ...NO_CONTENT, timeline: true, timelineLength: 0 });
  const closed = new Set((await store.signals(id, 0)).map(({ key }) => key));
  return (task.elicitations ?? []).flatMap((one) =>
    isOpen(one) && !closed.has(one.elicitationId) ? one.elicitationId : [],
  );
}

/**
 * Gives nothing for a message that is no answer. A message that names a question answers no other: `inReplyTo` is then
 * refused, and `elicitationIds`, which is only a hint, makes it an ordinary message.
 */
export async function answeredQuestion(
  store: TaskStore,
  head: TaskHead,
  shown: string | undefined,
  { request: { message }, elicitationIds, chunk, view }: IncomingSend,
): Promise<string | undefined> {
  if (chunk || answersNothing(message)) return undefined;
  const inReplyTo = inReplyToOf(message);
  const named = inReplyTo === undefined ? elicitationIds : [inReplyTo];
  if (!named || named.some((id) => isSameQuestion(id, shown))) return shown;
  const listed = view.timeline ? await listedQuestions(store, head) : [];
  const answered = listed.find((open) => named.some((id) => isSameQuestion(id, open)));
  if (answered === undefined && inReplyTo !== undefined) throw questionNotOpen(inReplyTo);
  return answered;
}

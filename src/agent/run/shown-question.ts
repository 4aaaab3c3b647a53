import { agentMessage, statusEvent, type TaskIds } from '../../protocol/events.ts';
import { type QuestionChanges, withQuestions } from '../../protocol/log-event.ts';
import { withAnswerSchema } from '../../protocol/schemas-extension.ts';
import { RESTATED } from '../../protocol/task-fold.ts';
import { OUT_OF_BAND } from '../../protocol/task-state.ts';
import type { Message, StreamResponse } from '../../protocol/types.ts';
import type { Call } from '../journal/call.ts';
import type { CallRecord } from '../journal/format.ts';
import type { OpenWaits, Wait } from './open-waits.ts';

/** The one question that the task's status shows. Before A2A 1.1, it is the only one that the caller may answer. */
export class ShownQuestion {
  record: CallRecord | undefined;
  /** Whether the task's status is the question. A progress note takes its place, and the question stays open. */
  isStatus = false;
  readonly #task: TaskIds;
  readonly #waits: OpenWaits;

  constructor(task: TaskIds, waits: OpenWaits) {
    this.#task = task;
    this.#waits = waits;
  }

  get id(): string | undefined {
    return this.record?.entry.questionId;
  }

  /** The task's status has just become this question, or has stopped being one. */
  set(record: CallRecord | undefined): void {
    this.record = record;
    this.isStatus = record !== undefined;
  }

  /** Its call, if the code has made it in this run. */
  get call(): Call | undefined {
    return this.record && this.#waits.entries().find(([call]) => call.record === this.record)?.[0];
  }

  /** Whether the call that it was asked in has ended, so that no code can get its answer. */
  get isOrphan(): boolean {
    for (let outer = this.record?.parent; outer; outer = outer.parent)
      if (outer.entry.order !== undefined) return true;
    return false;
  }

  /** The status of a task that goes on working. Its questions stay open, but for `changes`. */
  working(changes: QuestionChanges = {}): StreamResponse {
    return withQuestions(statusEvent(this.#task, 'TASK_STATE_WORKING'), changes);
  }

  /**
   * The questions that are open when the turn pauses, with the one to show first. That is the oldest, unless one is shown
   * already. A question is left out if it has lost a race and another has not, or if it has been asked anew.
   */
  open(): [Call, Wait][] {
    const questions = this.#waits.entries().filter(([, { question }]) => question);
    const awaited = questions.filter(([call]) => !call.abandoned);
    const isReplaced = ({ context, record }: Call) => context.scope.hasLaterNamesake(record);
    const candidates = awaited.length > 0 ? awaited : questions.filter(([call]) => !isReplaced(call));
    const isShown = ([call]: [Call, Wait]) => Number(call.record === this.record);
    return candidates.sort((one, other) => isShown(other) - isShown(one));
  }

  /**
   * The status that a pause needs in order to show the first of these questions and list the others, and the message that
   * this adds to the history. With `isNews`, there is a status even if the same question is shown.
   */
  statusFor(
    [next, ...others]: [Call, Wait][],
    isNews: boolean,
  ): { status?: StreamResponse; added?: Message } {
    if (!next) return this.isStatus || isNews ? { status: this.working({ open: [] }) } : {};
    const [{ record, entry }] = next;
    if (record === this.record && this.isStatus && !isNews) return {};
    const message = this.#messageOf(next);
    const state = entry.authorization ? 'TASK_STATE_AUTH_REQUIRED' : 'TASK_STATE_INPUT_REQUIRED';
    const shown = statusEvent(this.#task, state, message);
    const status =
      others.length > 0 ? withQuestions(shown, { open: others.map((one) => this.#messageOf(one)) }) : shown;
    if (record !== this.record) return { status, added: message };
    Object.assign(status.statusUpdate as object, { metadata: { [RESTATED]: true } });
    return { status };
  }

  #messageOf([{ entry }, { question }]: [Call, Wait]): Message {
    const parts = [...(entry.refused ? [{ text: entry.refused.reason }] : []), ...(question?.parts ?? [])];
    const message = withAnswerSchema(
      { ...agentMessage(this.#task, parts), messageId: entry.questionId as string },
      question?.jsonSchema,
    );
    if (question?.outOfBand) message.metadata = { [OUT_OF_BAND]: true };
    return message;
  }
}

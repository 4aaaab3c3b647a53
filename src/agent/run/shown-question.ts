import { agentMessage, statusEvent, type TaskIds } from '../../protocol/events.ts';
import { withAnswerSchema } from '../../protocol/schemas-extension.ts';
import { RESTATED } from '../../protocol/task-fold.ts';
import { OUT_OF_BAND } from '../../protocol/task-state.ts';
import type { Message, StreamResponse } from '../../protocol/types.ts';
import type { Call } from '../journal/call.ts';
import type { CallRecord } from '../journal/format.ts';
import type { OpenWaits, Wait } from './open-waits.ts';

/** The one question that the caller may answer. */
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

  /** The question to show when the turn pauses: the oldest, unless it has lost a race and another has not, or has been asked anew. */
  next(): [Call, Wait] | undefined {
    const questions = this.#waits.entries().filter(([, { question }]) => question);
    const awaited = questions.filter(([call]) => !call.abandoned);
    const isReplaced = ({ context, record }: Call) => context.scope.hasLaterNamesake(record);
    const candidates = awaited.length > 0 ? awaited : questions.filter(([call]) => !isReplaced(call));
    return candidates.find(([call]) => call.record === this.record) ?? candidates[0];
  }

  /** The status that a pause needs in order to show `next`, and the message that this adds to the history. */
  statusFor(next: [Call, Wait] | undefined): { status?: StreamResponse; added?: Message } {
    if (!next) return this.isStatus ? { status: statusEvent(this.#task, 'TASK_STATE_WORKING') } : {};
    const [{ record, entry }, { question }] = next;
    if (record === this.record && this.isStatus) return {};
    const parts = [...(entry.refused ? [{ text: entry.refused.reason }] : []), ...(question?.parts ?? [])];
    const message = withAnswerSchema(
      { ...agentMessage(this.#task, parts), messageId: entry.questionId as string },
      question?.jsonSchema,
    );
    if (question?.outOfBand) message.metadata = { [OUT_OF_BAND]: true };
    const state = entry.authorization ? 'TASK_STATE_AUTH_REQUIRED' : 'TASK_STATE_INPUT_REQUIRED';
    const status = statusEvent(this.#task, state, message);
    if (record !== this.record) return { status, added: message };
    Object.assign(status.statusUpdate as object, { metadata: { [RESTATED]: true } });
    return { status };
  }
}

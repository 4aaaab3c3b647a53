import type { StreamResponse, TaskState, TaskStatus } from './types.ts';

/** In the order of their numbers in the protocol's enum. */
export const TASK_STATES = [
  'TASK_STATE_UNSPECIFIED',
  'TASK_STATE_SUBMITTED',
  'TASK_STATE_WORKING',
  'TASK_STATE_COMPLETED',
  'TASK_STATE_FAILED',
  'TASK_STATE_CANCELED',
  'TASK_STATE_INPUT_REQUIRED',
  'TASK_STATE_REJECTED',
  'TASK_STATE_AUTH_REQUIRED',
] as const satisfies TaskState[];

/** The task is over and will never change again. */
export function isTerminal(state: TaskState): boolean {
  return (
    state === 'TASK_STATE_COMPLETED' ||
    state === 'TASK_STATE_FAILED' ||
    state === 'TASK_STATE_CANCELED' ||
    state === 'TASK_STATE_REJECTED'
  );
}

/** The task waits for its caller. */
export function isInterrupted(state: TaskState): boolean {
  return state === 'TASK_STATE_INPUT_REQUIRED' || state === 'TASK_STATE_AUTH_REQUIRED';
}

/** The agent has nothing more to do for now, so a blocking send returns. */
export function isSettled(state: TaskState): boolean {
  return isTerminal(state) || isInterrupted(state);
}

/** A metadata key. It marks a request for authorization whose grant arrives outside A2A (§7.6.1). */
export const OUT_OF_BAND = 'tasuki/outOfBand';

/** A send's stream ends once the task is settled, unless the task can continue without a message from its caller. */
export function endsSendStream({ state, message }: TaskStatus): boolean {
  return (
    isSettled(state) && !(state === 'TASK_STATE_AUTH_REQUIRED' && message?.metadata?.[OUT_OF_BAND] === true)
  );
}

export function statusOf(event: StreamResponse): TaskStatus | undefined {
  return (event.task ?? event.statusUpdate)?.status;
}

/** `TASK_STATE_INPUT_REQUIRED` as `input required`, for messages to people. */
export function describeState(state: TaskState): string {
  return String(state).replace('TASK_STATE_', '').replaceAll('_', ' ').toLowerCase();
}

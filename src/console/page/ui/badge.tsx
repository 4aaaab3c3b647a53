import { describeState } from '../../../protocol/task-state.ts';
import type { TaskState } from '../../../protocol/types.ts';

export type Tone = 'good' | 'bad' | 'wait' | 'busy' | 'plain';

const TONES: Partial<Record<TaskState, Tone>> = {
  TASK_STATE_WORKING: 'busy',
  TASK_STATE_COMPLETED: 'good',
  TASK_STATE_FAILED: 'bad',
  TASK_STATE_REJECTED: 'bad',
  TASK_STATE_INPUT_REQUIRED: 'wait',
  TASK_STATE_AUTH_REQUIRED: 'wait',
};

export function toneOf(state: TaskState): Tone {
  return TONES[state] ?? 'plain';
}

export function Badge({ tone, children }: { tone: Tone; children: string }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function StateBadge({ state }: { state: TaskState }) {
  return <Badge tone={toneOf(state)}>{describeState(state)}</Badge>;
}

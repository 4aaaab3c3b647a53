import type { SendMessageResponse } from '../../protocol/types.ts';
import type { Call } from './call.ts';
import type { CallRecord } from './format.ts';

/** A delegation's outcome is the other agent's task, however that ended. */
export function hasFailed({ kind, entry: { outcome } }: CallRecord): boolean {
  const task = kind === 'delegate' ? (outcome?.value as SendMessageResponse | undefined)?.task : undefined;
  return task ? task.status.state !== 'TASK_STATE_COMPLETED' : outcome?.error !== undefined;
}

export function isCausedBy(error: unknown, cause: unknown, depth = 0): boolean {
  if (error === cause) return true;
  const { cause: inner, errors } = Object(error) as { cause?: unknown; errors?: unknown };
  return (
    depth < 10 &&
    [inner, errors].flat().some((other) => other !== undefined && isCausedBy(other, cause, depth + 1))
  );
}

/**
 * Makes a failed call run again, and the failed calls inside it that it seems to have failed for: its last, and any whose
 * message its own error holds. `onForgotten` is given each.
 */
export function forgetFailure(record: CallRecord, onForgotten: (record: CallRecord) => void): void {
  const { entry, children } = record;
  const failure = JSON.stringify(entry.outcome?.error ?? '');
  const lastOrder = children.reduce((last, child) => Math.max(last, child.entry.order ?? -1), -1);
  for (const child of children) {
    const inner = child.entry.outcome?.error;
    if (
      hasFailed(child) &&
      (child.entry.order === lastOrder || (inner && failure.includes(JSON.stringify(inner.message))))
    )
      forgetFailure(child, onForgotten);
  }
  entry.outcome = entry.order = entry.to = undefined;
  onForgotten(record);
}

/**
 * The keys of the top-level calls whose failure ended a task: those that `thrown` comes from. Code may also throw an error of
 * its own, or call `task.fail`. Then it is the last call to fail, if no call has succeeded since or the code chose to fail.
 */
export function causesOf(
  failures: Call[],
  lastDelivered: Call | undefined,
  thrown: { error: unknown } | undefined,
): string[] {
  const candidates = failures.filter(({ record }) => !record.parent);
  const causes = candidates.filter(({ error }) => thrown && isCausedBy(thrown.error, error));
  const last = candidates.at(-1);
  const isCause = causes.length === 0 && last && (!thrown || last === lastDelivered);
  return (isCause ? [last] : causes).map(({ record }) => record.key);
}

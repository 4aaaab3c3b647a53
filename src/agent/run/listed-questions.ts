import type { Memo } from '../../store/task-store.ts';
import type { Call } from '../journal/call.ts';
import { LISTED_QUESTIONS_KEY } from '../journal/format.ts';
import type { AgentRun } from './agent-run.ts';
import { CLOSED } from './open-waits.ts';

/** The memo to pause with, if these are not the open questions that the log shows. An answer or a grant has closed its own. */
export function changedList({ memos, signals }: AgentRun, open: Call[]): Memo | undefined {
  const listed = (memos.get(LISTED_QUESTIONS_KEY) ?? []) as string[];
  const shown = new Set(listed.filter((id) => (signals.withKey(id)?.name ?? CLOSED) === CLOSED));
  const ids = open.map(({ entry }) => entry.questionId as string);
  return ids.length === shown.size && ids.every((id) => shown.has(id))
    ? undefined
    : [LISTED_QUESTIONS_KEY, ids];
}

import { canJoin, isJoined } from './joined-text.ts';
import { artifactKey, type TaskFold } from './task-fold.ts';
import { isTerminal } from './task-state.ts';
import type { Artifact, Part, StreamResponse, Task } from './types.ts';
import { messageUpdateEvent } from './v1_1/timeline-fold.ts';

const same = (one: unknown, other: unknown) => JSON.stringify(one) === JSON.stringify(other);

/** The parts that follow what is known, or nothing if the artifact has been replaced. A joined text grows inside its last part. */
function partsAfter({ parts: known }: Artifact, artifact: Artifact): Part[] | undefined {
  const differs = known.findIndex((part, index) => !same(part, artifact.parts[index]));
  const rest = artifact.parts.slice(known.length);
  if (differs < 0) return rest;
  const [before, now] = [known[differs], artifact.parts[differs]] as [{ text: string }, { text: string }];
  const hasGrown =
    differs === known.length - 1 &&
    isJoined(artifact) &&
    canJoin(before, now) &&
    now.text.startsWith(before.text);
  return hasGrown ? [{ ...now, text: now.text.slice(before.text.length) }, ...rest] : undefined;
}

function artifactChange(known: Artifact | undefined, artifact: Artifact) {
  const parts = known && partsAfter(known, artifact);
  if (!parts) return { artifact };
  return parts.length > 0 ? { artifact: { ...artifact, parts }, append: true } : undefined;
}

/** The caller's messages and the progress notes in a timeline, up to its last status, that came after a generation. */
function missedEntries(
  { id: taskId, contextId, timeline = [] }: Task,
  after: string | undefined,
): StreamResponse[] {
  const last = timeline.findLast(({ status }) => status);
  return timeline.flatMap((entry): StreamResponse | [] => {
    const { message, status, generation } = entry;
    if (!(Number(generation) > Number(after)) || entry === last) return [];
    if (message) return messageUpdateEvent({ taskId, contextId, message });
    return status?.state === 'TASK_STATE_WORKING' && status.message
      ? { statusUpdate: { taskId, contextId, status } }
      : [];
  });
}

/** The updates that lead from what a reader has seen to a later snapshot, so that no chunk comes twice. */
export function missedUpdates(seen: TaskFold, snapshot: Task): StreamResponse[] {
  const ids = { taskId: snapshot.id, contextId: snapshot.contextId };
  const ending = isTerminal(snapshot.status.state) ? { lastChunk: true } : undefined;
  const updates: StreamResponse[] = (snapshot.artifacts ?? []).flatMap((artifact) => {
    const change = artifactChange(seen.artifact(artifactKey(artifact)), artifact);
    return change ? { artifactUpdate: { ...ids, ...change, ...ending } } : [];
  });
  const { status, elicitations } = snapshot;
  if (!same(seen.status, status))
    updates.push({ statusUpdate: { ...ids, status: elicitations ? { ...status, elicitations } : status } });
  return snapshot.timeline ? [...missedEntries(snapshot, seen.task.generation), ...updates] : updates;
}

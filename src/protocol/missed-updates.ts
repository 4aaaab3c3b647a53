import type { TaskFold } from './task-fold.ts';
import { isTerminal } from './task-state.ts';
import type { Artifact, StreamResponse, Task } from './types.ts';

const same = (one: unknown, other: unknown) => JSON.stringify(one) === JSON.stringify(other);

function artifactChange(known: Artifact | undefined, artifact: Artifact) {
  const grew = known?.parts.every((part, index) => same(part, artifact.parts[index]));
  if (!known || !grew) return { artifact };
  const parts = artifact.parts.slice(known.parts.length);
  return parts.length > 0 ? { artifact: { ...artifact, parts }, append: true } : undefined;
}

/** The updates that lead from what a reader has seen to a later snapshot, so that no chunk comes twice. */
export function missedUpdates(seen: TaskFold, snapshot: Task): StreamResponse[] {
  const ids = { taskId: snapshot.id, contextId: snapshot.contextId };
  const ending = isTerminal(snapshot.status.state) ? { lastChunk: true } : undefined;
  const updates: StreamResponse[] = (snapshot.artifacts ?? []).flatMap((artifact) => {
    const change = artifactChange(seen.artifact(artifact.artifactId), artifact);
    return change ? { artifactUpdate: { ...ids, ...change, ...ending } } : [];
  });
  if (!same(seen.status, snapshot.status))
    updates.push({ statusUpdate: { ...ids, status: snapshot.status } });
  return updates;
}

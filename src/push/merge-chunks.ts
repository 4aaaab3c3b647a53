import { isEmptyLastChunk } from '../protocol/task-fold.ts';
import type { StreamResponse } from '../protocol/types.ts';

/**
 * One event that does to an artifact what these two do, if there is such an event. Parts are neither changed nor
 * joined. A chunk that says anything besides its parts stays an event of its own, so that nothing is lost.
 */
export function mergeChunks(
  { artifactUpdate: first }: StreamResponse,
  { artifactUpdate: next }: StreamResponse,
): StreamResponse | undefined {
  if (!first || !next?.append || first.lastChunk || first.metadata || next.metadata) return undefined;
  const { artifactId, parts, ...more } = next.artifact;
  const saysMore = Object.entries(more).some(
    ([name, value]) => JSON.stringify(value) !== JSON.stringify(first.artifact[name as keyof typeof more]),
  );
  if (artifactId !== first.artifact.artifactId || saysMore) return undefined;
  const merged = {
    ...first,
    artifact: { ...first.artifact, parts: first.artifact.parts.concat(isEmptyLastChunk(next) ? [] : parts) },
    ...(next.lastChunk && { lastChunk: true }),
  };
  // A reader would take the first chunk's empty text for a mere mark of the end.
  return isEmptyLastChunk(merged) ? undefined : { artifactUpdate: merged };
}

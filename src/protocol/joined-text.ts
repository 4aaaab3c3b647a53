/** An artifact may say that its text is one piece. Tasks then hold neighbouring text parts as one. */
import type { Artifact, Part } from './types.ts';

/** In an artifact's metadata. Stored tasks depend on it. */
export const JOINED = 'tasuki/joined';

export const isJoined = ({ metadata }: Artifact) => metadata?.[JOINED] === true;

/** Whether both are text, and differ in nothing else. */
export function canJoin(one: Part | undefined, other: Part | undefined): boolean {
  if (one?.text === undefined || other?.text === undefined) return false;
  return (
    one.mediaType === other.mediaType &&
    one.filename === other.filename &&
    (one.metadata === other.metadata || JSON.stringify(one.metadata) === JSON.stringify(other.metadata))
  );
}

/** Adds parts to an artifact's own list. It changes no part, since events share them. */
export function appendParts(artifact: Artifact, parts: readonly Part[]): Artifact {
  const joins = isJoined(artifact);
  for (const part of parts) {
    const last = artifact.parts.at(-1);
    if (joins && canJoin(last, part))
      artifact.parts[artifact.parts.length - 1] = { ...last, text: `${last?.text}${part.text}` } as Part;
    else artifact.parts.push(part);
  }
  return artifact;
}

export function asJoined(artifact: Artifact): Artifact {
  return appendParts(
    { ...artifact, parts: [], metadata: { ...artifact.metadata, [JOINED]: true } },
    artifact.parts,
  );
}

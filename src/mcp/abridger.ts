import { type LargeTask, sizeOfParts, wholeTask } from '../protocol/large-task.ts';
import type { Message, Part, StreamResponse, Task } from '../protocol/types.ts';
import { CUT, excerptOf, MAX_CONTENT_BYTES } from './content.ts';

const MAX_ARTIFACT_BYTES = 2 * MAX_CONTENT_BYTES;
const MAX_TASK_BYTES = 8 * MAX_CONTENT_BYTES;

/** Keeps little more of one task than a result can hold. An artifact that loses a part is marked as cut. */
export class Abridger {
  readonly #artifacts = new Map<string, { bytes: number; isCut: boolean }>();
  #bytes = 0;

  /** Gives nothing for an event that has nothing left. */
  abridge(event: StreamResponse): StreamResponse | undefined {
    const { artifactUpdate } = event;
    if (!artifactUpdate) return event;
    const { artifact, append } = artifactUpdate;
    const earlier = this.#artifacts.get(artifact.artifactId);
    if (!append) this.#bytes -= earlier?.bytes ?? 0;
    const kept = (append && earlier) || { bytes: 0, isCut: false };
    const wasCut = kept.isCut;
    this.#artifacts.set(artifact.artifactId, kept);

    const parts = artifact.parts.flatMap((part): Part | [] => {
      // Text that went on after a gap would read as if it were whole.
      if (kept.isCut && part.text !== undefined) return [];
      const room = Math.min(MAX_ARTIFACT_BYTES - kept.bytes, MAX_TASK_BYTES - this.#bytes);
      const fits = sizeOfParts([part]) <= room;
      kept.isCut ||= !fits;
      const rest = fits ? part : part.text !== undefined && room > 0 && { text: excerptOf(part.text) };
      const bytes = rest ? sizeOfParts([rest]) : 0;
      kept.bytes += bytes;
      this.#bytes += bytes;
      return rest || [];
    });
    if (!kept.isCut) return event;
    if (wasCut && parts.length === 0) return undefined;
    const metadata = { ...artifact.metadata, [CUT]: true };
    return { artifactUpdate: { ...artifactUpdate, artifact: { ...artifact, parts, metadata } } };
  }

  /** A result shows no message of the history but the last. */
  async load(task: LargeTask): Promise<Task> {
    let last: Message | undefined;
    const loaded = await wholeTask(task, (piece) => {
      last = piece.message;
      return last ? undefined : this.abridge(piece);
    });
    return last ? { ...loaded, history: [last] } : loaded;
  }
}

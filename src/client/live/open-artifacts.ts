import { isFromCaller } from '../../protocol/task-fold.ts';
import type { Task } from '../../protocol/types.ts';

/** The caller's artifacts that lack their last chunk. A chunk adds to one of these, and begins any other afresh. */
export class OpenArtifacts {
  readonly #stored = new Set<string>();
  /** As it will be once the chunks on their way are stored. */
  #expected = new Set<string>();

  /** Takes over those that earlier sessions have left open. */
  adopt({ artifacts = [] }: Task): void {
    for (const artifact of artifacts)
      if (isFromCaller(artifact) && !artifact.endGeneration) this.#stored.add(artifact.artifactId);
    this.#expected = new Set(this.#stored);
  }

  /** `send` resolves once the chunk is stored. If it rejects, so does that of every later chunk on its way. */
  async write(
    id: string,
    isLast: boolean | undefined,
    send: (append: boolean) => Promise<void>,
  ): Promise<void> {
    const change = isLast ? 'delete' : 'add';
    const append = this.#expected.has(id);
    this.#expected[change](id);
    try {
      await send(append);
      this.#stored[change](id);
    } catch (error) {
      this.#expected = new Set(this.#stored);
      throw error;
    }
  }
}

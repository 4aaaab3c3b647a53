import { textOf } from '../protocol/parts.ts';
import { isFromCaller } from '../protocol/task-fold.ts';
import type { Artifact, StreamResponse, Task } from '../protocol/types.ts';

/** A change in the text of one artifact, or of a direct reply. */
export interface TextUpdate {
  /** The artifact's id, or the reply's. */
  readonly id: string;
  /** The artifact's name, if it has one. */
  readonly name: string | undefined;
  /** All its text so far. */
  readonly text: string;
  /** What to add to the text that was given before. If `replaced`, it is the whole text. */
  readonly delta: string;
  /** The text that was given before no longer holds, as when an agent starts again after a crash and says something else. */
  readonly replaced: boolean;
}

/** What a reader has been given of one text, and how much of that the agent's current attempt has repeated. */
class ShownText {
  readonly #id: string;
  #name: string | undefined;
  #text: string;
  #repeated: number;

  constructor(id: string, text = '') {
    this.#id = id;
    this.#text = text;
    this.#repeated = text.length;
  }

  add(chunk: string, name: string | undefined, isStart: boolean): TextUpdate[] {
    this.#name = name ?? this.#name;
    if (isStart) this.#repeated = 0;
    const behind = this.#text.length - this.#repeated;
    const known = behind > 0 ? this.#text.slice(this.#repeated, this.#repeated + chunk.length) : '';
    if (!chunk.startsWith(known)) return this.#replaceWith(this.#text.slice(0, this.#repeated) + chunk);
    const delta = chunk.slice(known.length);
    this.#repeated += chunk.length;
    this.#text += delta;
    return delta ? [this.#update(delta, false)] : [];
  }

  /** An attempt that has ended may be shorter than the one before it. */
  end(): TextUpdate[] {
    return this.#repeated < this.#text.length ? this.#replaceWith(this.#text.slice(0, this.#repeated)) : [];
  }

  #replaceWith(text: string): TextUpdate[] {
    this.#text = text;
    this.#repeated = text.length;
    return [this.#update(text, true)];
  }

  #update(delta: string, replaced: boolean): TextUpdate {
    return { id: this.#id, name: this.#name, text: this.#text, delta, replaced };
  }
}

/**
 * The text in a task's events, with nothing given twice. `after` is the task as an earlier stream left it.
 *
 * @example
 * for await (const { delta, replaced } of followText(agent.stream('Hello')))
 *   process.stdout.write(replaced ? `\n[corrected]\n${delta}` : delta);
 */
export async function* followText(
  events: AsyncIterable<StreamResponse>,
  { after }: { after?: Task } = {},
): AsyncGenerator<TextUpdate> {
  const texts = new Map(
    after?.artifacts
      ?.filter((one) => !isFromCaller(one))
      .map((one) => [one.artifactId, new ShownText(one.artifactId, textOf(one))]),
  );
  function* add(artifact: Artifact, isStart: boolean, isEnd: boolean) {
    if (isFromCaller(artifact)) return;
    const shown = texts.get(artifact.artifactId) ?? new ShownText(artifact.artifactId);
    texts.set(artifact.artifactId, shown);
    yield* shown.add(textOf(artifact), artifact.name, isStart);
    if (isEnd) yield* shown.end();
  }
  for await (const { task, message, artifactUpdate: update } of events) {
    if (message?.role === 'ROLE_AGENT')
      yield* new ShownText(message.messageId).add(textOf(message), undefined, true);
    for (const artifact of task?.artifacts ?? []) yield* add(artifact, true, false);
    if (update) yield* add(update.artifact, !update.append, update.lastChunk === true);
  }
  for (const shown of texts.values()) yield* shown.end();
}

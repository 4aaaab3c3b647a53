import type { TaskHandle } from '../../index.ts';
import { Channel } from './channel.ts';

/** How a framework's run ended: with the model's last words, or with structured output. */
export type Final = { text: string } | { data: unknown };

/** The answer as the caller reads it. It holds the words of one model call, and the next call's words replace them. */
export class LiveAnswer {
  readonly chunks = new Channel<string | { restart: true }>();
  #text = '';
  #writer: object | undefined;

  /** For one model call. Of calls that run side by side, the first to speak is heard. */
  writer(): { write(text: string): void; end(): void } {
    let hasSpoken = false;
    const writer = {
      write: (text: string) => {
        if (!text) return;
        if (!hasSpoken && !this.#writer) {
          this.#writer = writer;
          this.set('');
        }
        hasSpoken = true;
        if (this.#writer === writer) this.#add(text);
      },
      end: () => {
        if (this.#writer === writer) this.#writer = undefined;
      },
    };
    return writer;
  }

  set(text: string): void {
    if (text === this.#text) return;
    this.chunks.push({ restart: true });
    this.#text = '';
    if (text) this.#add(text);
  }

  #add(text: string): void {
    this.#text += text;
    this.chunks.push(text);
  }
}

/**
 * Runs a framework's loop inside the answer's stream, so a run that has ended is never replayed. Gives `{ text }`, which
 * is an artifact already, or the structured output.
 */
export async function streamAnswer(
  task: TaskHandle,
  name: string,
  loop: (answer: LiveAnswer) => Promise<Final>,
): Promise<unknown> {
  async function* chunks() {
    const answer = new LiveAnswer();
    const ended = loop(answer).then(
      (final) => ({ final }),
      (error: unknown) => ({ error }),
    );
    void ended.then((end) => {
      // Half an answer is withdrawn.
      answer.set('final' in end && 'text' in end.final ? end.final.text : '');
      answer.chunks.close();
    });
    yield* answer.chunks;
    const end = await ended;
    if ('error' in end) throw end.error;
    return 'data' in end.final ? end.final : undefined;
  }
  const streamed = await task.stream(name, chunks(), { join: true });
  return streamed.value ? (streamed.value as { data: unknown }).data : streamed;
}

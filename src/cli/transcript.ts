import { isReasoning } from '../protocol/lenient/reasoning.ts';
import { hasAnswer, outputOf } from '../protocol/parts.ts';
import { answerSchemaOf, outlineOf } from '../protocol/schemas-extension.ts';
import { isFromCaller } from '../protocol/task-fold.ts';
import type { Artifact, Part, StreamResponse, Task, TaskStatus } from '../protocol/types.ts';
import { print, remark } from './output.ts';

function describePart(part: Part): string {
  if (part.text !== undefined) return part.text;
  if (part.data !== undefined) return JSON.stringify(part.data, null, 2);
  const size = part.raw === undefined ? undefined : `${Buffer.byteLength(part.raw, 'base64')} bytes`;
  return `[file: ${[part.filename, part.mediaType, part.url, size].filter(Boolean).join(', ')}]`;
}

export const describeParts = (parts: Part[]) =>
  parts
    .filter((part) => !isReasoning(part))
    .map(describePart)
    .join('\n');

/** Shows a task to a person: what the agent produced on standard output, and how it is going on standard error. */
export class Transcript {
  /** The artifact whose line has not been ended. */
  #openArtifact: string | undefined;
  #hasOutput = false;
  readonly #shown = new Set<string>();

  show({ task, message, statusUpdate, artifactUpdate, messageUpdate }: StreamResponse): void {
    for (const artifact of task?.artifacts ?? []) if (!isFromCaller(artifact)) this.#showArtifact(artifact);
    if (artifactUpdate && !isFromCaller(artifactUpdate.artifact)) {
      if (!artifactUpdate.append && this.#shown.has(artifactUpdate.artifact.artifactId)) {
        this.endLine();
        remark('[the agent has replaced that output with what follows]');
      }
      this.#showArtifact(artifactUpdate.artifact);
    }
    if (messageUpdate) {
      this.endLine();
      remark(`> ${describeParts(messageUpdate.message.parts)}`);
    }
    if (message) this.#showLine(describeParts(message.parts));
    const status = (task ?? statusUpdate)?.status;
    if (status) this.#showStatus(status, task !== undefined);
  }

  /** Ends the transcript. Some agents leave their answer only in the history, or in a progress note. */
  end(task: Task | undefined): void {
    if (!this.#hasOutput && task?.status.state === 'TASK_STATE_COMPLETED')
      for (const output of outputOf(task))
        if ('messageId' in output && hasAnswer(output)) this.#showLine(describeParts(output.parts));
    this.endLine();
  }

  #showStatus({ state, message }: TaskStatus, isSnapshot: boolean): void {
    if (!message) return;
    if (state !== 'TASK_STATE_WORKING') {
      this.#showLine(describeParts(message.parts));
      const schema = answerSchemaOf(message);
      if (schema) remark(`[the answer is JSON: ${outlineOf(schema)}]`);
    } else if (!isSnapshot) {
      this.endLine();
      remark(`… ${describeParts(message.parts)}`);
    }
  }

  #showArtifact({ artifactId, parts }: Artifact): void {
    this.#shown.add(artifactId);
    if (artifactId !== this.#openArtifact) this.endLine();
    for (const part of parts) {
      if (isReasoning(part)) continue;
      if (part.text === undefined) this.#showLine(describePart(part));
      else if (part.text) {
        print(part.text);
        this.#openArtifact = part.text.endsWith('\n') ? undefined : artifactId;
      }
    }
  }

  #showLine(text: string): void {
    this.endLine();
    this.#hasOutput = true;
    print(`${text}\n`);
  }

  endLine(): void {
    if (this.#openArtifact !== undefined) print('\n');
    this.#openArtifact = undefined;
  }
}

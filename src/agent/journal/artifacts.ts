import { hash, randomUUID } from 'node:crypto';
import { textOf } from '../../protocol/parts.ts';
import type { Artifact, Part, StreamResponse, TaskArtifactUpdateEvent } from '../../protocol/types.ts';
import { toChunk } from '../outputs.ts';
import type { Slot } from './journal.ts';
import { suspend } from './questions.ts';
import type { AgentRun } from './run.ts';
import { enclosingStep } from './steps.ts';

export type Chunks = Iterable<unknown> | AsyncIterable<unknown>;

function artifactEvent(run: AgentRun, update: Omit<TaskArtifactUpdateEvent, 'taskId' | 'contextId'>) {
  return {
    artifactUpdate: { taskId: run.turn.id, contextId: run.turn.contextId, ...update },
  } satisfies StreamResponse;
}

export function addResult(run: AgentRun, part: Part): void {
  const artifact = { artifactId: randomUUID(), name: 'result', parts: [part] };
  run.turn.writer.add(artifactEvent(run, { artifact, lastChunk: true }));
}

type ArtifactFields = Omit<Artifact, 'artifactId'> & { artifactId?: string };

const digestOf = (fields: ArtifactFields) => hash('sha1', JSON.stringify(fields), 'base64url');

function sendWhole(run: AgentRun, slot: Slot<'artifact'>, fields: ArtifactFields) {
  const artifactId = fields.artifactId ?? slot.recorded?.artifactId ?? randomUUID();
  const memo = {
    artifactId,
    complete: true,
    to: Date.now(),
    // Read only if the memo is stored, which it is not by the write that finishes the task.
    get digest() {
      return digestOf(fields);
    },
  };
  run.turn.writer.remember(slot.memo(memo));
  return run.turn.writer.add(artifactEvent(run, { artifact: { artifactId, ...fields }, lastChunk: true }));
}

/** Does nothing if an earlier turn sent this artifact. */
export function addArtifact(run: AgentRun, fields: ArtifactFields) {
  const slot = run.memory.slot('artifact', fields.artifactId ?? fields.name ?? '', enclosingStep(run));
  if (!slot.recorded?.complete) return sendWhole(run, slot, fields);
  const digest = digestOf(fields);
  // Other content in the same place is either a timestamp that moved, or new output on a path that skips a question.
  if (slot.recorded.digest !== digest) {
    run.ifDiverged.push(() => {
      const own = run.memory.slot('artifact', digest);
      if (!own.recorded) sendWhole(run, own, fields);
    });
  }
  return undefined;
}

async function closeUnread(chunks: Chunks): Promise<void> {
  await (Symbol.asyncIterator in chunks
    ? chunks[Symbol.asyncIterator]()
    : chunks[Symbol.iterator]()
  ).return?.();
}

async function replayStream(run: AgentRun, slot: Slot<'artifact'>, chunks: Chunks): Promise<string> {
  await run.memory.inOrder(slot);
  await closeUnread(chunks);
  const artifacts = await run.storedArtifacts();
  return textOf(artifacts.find(({ artifactId }) => artifactId === slot.recorded?.artifactId));
}

/** Gives the text. Skips an artifact that an earlier turn streamed whole, and replaces one that it left unfinished. */
export async function streamArtifact(run: AgentRun, name: string, chunks: Chunks): Promise<string> {
  const slot = run.memory.slot('artifact', name, enclosingStep(run));
  if (slot.recorded?.complete) return replayStream(run, slot, chunks);
  if (run.unwinding) return closeUnread(chunks).then(suspend);
  const artifactId = slot.recorded?.artifactId ?? randomUUID();

  const from = Date.now();
  let text = '';
  let last: ReturnType<typeof artifactEvent> | undefined;
  try {
    for await (const chunk of chunks) {
      if (run.turn.over) throw run.turn.refusal;
      const parts = [toChunk(chunk)];
      text += parts[0]?.text ?? '';
      if (!last) run.turn.writer.remember(slot.memo({ artifactId, complete: false, from }));
      last = last
        ? artifactEvent(run, { artifact: { artifactId, parts }, append: true })
        : artifactEvent(run, { artifact: { artifactId, name, parts } });
      const backlog = run.turn.writer.add(last);
      if (backlog) await backlog;
    }
  } catch (error) {
    if (!run.turn.over)
      run.turn.log.warn({ err: error, taskId: run.turn.id, artifact: name }, 'a stream failed');
    throw error;
  }
  if (run.turn.over) throw run.turn.refusal;
  if (!last) return text;

  // Chunks are never held back to see whether they are the last, so the mark may need a chunk of its own.
  run.turn.writer.remember(slot.memo({ artifactId, complete: true, from, to: Date.now() }));
  if (run.turn.writer.isQueued(last)) last.artifactUpdate.lastChunk = true;
  else {
    const artifact = { artifactId, parts: [{ text: '' }] };
    await run.turn.writer.add(artifactEvent(run, { artifact, append: true, lastChunk: true }));
  }
  return text;
}

import { hash, randomUUID } from 'node:crypto';
import { textOf } from '../../protocol/parts.ts';
import type { Artifact, Part, StreamResponse, TaskArtifactUpdateEvent } from '../../protocol/types.ts';
import type { Turn } from '../../runtime/scheduler/turn.ts';
import { toChunk } from '../outputs.ts';
import type { Slot } from './journal.ts';
import { suspend } from './questions.ts';
import { enclosingStep } from './steps.ts';

export type Chunks = Iterable<unknown> | AsyncIterable<unknown>;

function artifactEvent(turn: Turn, update: Omit<TaskArtifactUpdateEvent, 'taskId' | 'contextId'>) {
  return {
    artifactUpdate: { taskId: turn.id, contextId: turn.contextId, ...update },
  } satisfies StreamResponse;
}

export function addResult(turn: Turn, part: Part): void {
  const artifact = { artifactId: randomUUID(), name: 'result', parts: [part] };
  turn.writer.add(artifactEvent(turn, { artifact, lastChunk: true }));
}

type ArtifactFields = Omit<Artifact, 'artifactId'> & { artifactId?: string };

const digestOf = (fields: ArtifactFields) => hash('sha1', JSON.stringify(fields), 'base64url');

function sendWhole(turn: Turn, slot: Slot<'artifact'>, fields: ArtifactFields) {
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
  turn.writer.remember(slot.memo(memo));
  return turn.writer.add(artifactEvent(turn, { artifact: { artifactId, ...fields }, lastChunk: true }));
}

/** Does nothing if an earlier turn sent this artifact. */
export function addArtifact(turn: Turn, fields: ArtifactFields) {
  const slot = turn.memory.slot('artifact', fields.artifactId ?? fields.name ?? '', enclosingStep(turn));
  if (!slot.recorded?.complete) return sendWhole(turn, slot, fields);
  const digest = digestOf(fields);
  // Other content in the same place is either a timestamp that moved, or new output on a path that skips a question.
  if (slot.recorded.digest !== digest) {
    turn.ifDiverged.push(() => {
      const own = turn.memory.slot('artifact', digest);
      if (!own.recorded) sendWhole(turn, own, fields);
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

async function replayStream(turn: Turn, slot: Slot<'artifact'>, chunks: Chunks): Promise<string> {
  await turn.memory.inOrder(slot);
  await closeUnread(chunks);
  const artifacts = await turn.storedArtifacts();
  return textOf(artifacts.find(({ artifactId }) => artifactId === slot.recorded?.artifactId));
}

/** Gives the text. Skips an artifact that an earlier turn streamed whole, and replaces one that it left unfinished. */
export async function streamArtifact(turn: Turn, name: string, chunks: Chunks): Promise<string> {
  const slot = turn.memory.slot('artifact', name, enclosingStep(turn));
  if (slot.recorded?.complete) return replayStream(turn, slot, chunks);
  if (turn.unwinding) return closeUnread(chunks).then(suspend);
  const artifactId = slot.recorded?.artifactId ?? randomUUID();

  const from = Date.now();
  let text = '';
  let last: ReturnType<typeof artifactEvent> | undefined;
  try {
    for await (const chunk of chunks) {
      if (turn.over) throw turn.refusal;
      const parts = [toChunk(chunk)];
      text += parts[0]?.text ?? '';
      if (!last) turn.writer.remember(slot.memo({ artifactId, complete: false, from }));
      last = last
        ? artifactEvent(turn, { artifact: { artifactId, parts }, append: true })
        : artifactEvent(turn, { artifact: { artifactId, name, parts } });
      const backlog = turn.writer.add(last);
      if (backlog) await backlog;
    }
  } catch (error) {
    if (!turn.over) turn.log.warn({ err: error, taskId: turn.id, artifact: name }, 'a stream failed');
    throw error;
  }
  if (turn.over) throw turn.refusal;
  if (!last) return text;

  // Chunks are never held back to see whether they are the last, so the mark may need a chunk of its own.
  turn.writer.remember(slot.memo({ artifactId, complete: true, from, to: Date.now() }));
  if (turn.writer.holds(last)) last.artifactUpdate.lastChunk = true;
  else {
    const artifact = { artifactId, parts: [{ text: '' }] };
    await turn.writer.add(artifactEvent(turn, { artifact, append: true, lastChunk: true }));
  }
  return text;
}

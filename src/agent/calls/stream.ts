import { randomUUID } from 'node:crypto';
import { artifactEvent } from '../../protocol/events.ts';
import { JOINED } from '../../protocol/joined-text.ts';
import type { StreamResponse } from '../../protocol/types.ts';
import type { Call } from '../journal/call.ts';
import { recordError } from '../journal/errors.ts';
import type { Outcome } from '../journal/format.ts';
import { Streamed, toChunk } from '../outputs.ts';
import type { AgentRun } from '../run/agent-run.ts';
import { asJson } from './step.ts';

export type Chunks = Iterable<unknown> | AsyncIterable<unknown>;

async function closeUnread(chunks: Chunks): Promise<void> {
  await (Symbol.asyncIterator in chunks
    ? chunks[Symbol.asyncIterator]()
    : chunks[Symbol.iterator]()
  ).return?.();
}

const isRestart = (chunk: unknown) => (chunk as { restart?: unknown } | undefined)?.restart === true;

/** `for await` drops what a generator returns. A second generator around it would cost more than the rest of a chunk. */
class KeepingReturn implements AsyncIterableIterator<unknown> {
  readonly #generator: AsyncGenerator;
  last: Promise<IteratorResult<unknown>> | undefined;

  constructor(generator: AsyncGenerator) {
    this.#generator = generator;
  }

  next() {
    this.last = this.#generator.next();
    return this.last;
  }

  return() {
    return this.#generator.return(undefined);
  }

  [Symbol.asyncIterator]() {
    return this;
  }
}

const textIn = (event: StreamResponse | undefined) => event?.artifactUpdate?.artifact.parts[0]?.text ?? '';

const isAsyncGenerator = (chunks: Chunks): chunks is AsyncGenerator =>
  Reflect.get(chunks, Symbol.toStringTag) === 'AsyncGenerator';

/** The first chunk replaces whatever an attempt that was cut off has left under the same id. */
async function send(run: AgentRun, call: Call, chunks: Chunks, join: boolean): Promise<Outcome> {
  const { entry, record } = call;
  const { name } = record;
  const fields = join ? { name, metadata: { [JOINED]: true } } : { name };
  /** The text of the events before `last`. */
  let text = '';
  let last: ReturnType<typeof artifactEvent> | undefined;
  /** Whether `last` is bare text, to which more may be joined while it waits for its commit. */
  let isJoinable = false;
  let outcome: Outcome = {};
  if (call.mustBeStoredFirst && call.isNew && !(await run.store(record))) return {};
  const generator = isAsyncGenerator(chunks) ? new KeepingReturn(chunks) : undefined;
  try {
    for await (const chunk of generator ?? chunks) {
      if (isRestart(chunk)) {
        [text, last] = ['', undefined];
        continue;
      }
      // The generator may go on by itself after the turn has paused for a wait inside it.
      if (!run.output.isLive && !(await run.untilLive())) return {};
      const mayJoin = join && typeof chunk === 'string';
      if (last && isJoinable && mayJoin && run.output.turn?.writer.joinText(last, chunk)) continue;
      const parts = [toChunk(chunk)];
      isJoinable = mayJoin;
      text += textIn(last);
      if (!last) {
        entry.artifactId ??= randomUUID();
        run.output.save(record);
      }
      const artifactId = entry.artifactId as string;
      last = artifactEvent(
        run,
        last
          ? { artifact: { artifactId, parts }, append: true }
          : { artifact: { artifactId, ...fields, parts } },
      );
      const backlog = run.output.emit(last);
      if (backlog) await backlog;
    }
    if (generator) outcome.value = asJson((await generator.last)?.value);
    run.journal.checkQuestionsAsked();
  } catch (error) {
    if (!run.journal.stopped) run.log.warn({ err: error, taskId: run.id, artifact: name }, 'a stream failed');
    outcome = { error: recordError(error) };
  }
  if (!run.output.isLive && !(await run.untilLive())) return {};

  // The outcome is committed with the last chunk. A chunk does not wait for the next, so the mark may need a chunk of its own.
  record.text = text + textIn(last);
  entry.outcome = outcome;
  run.output.save(record);
  const { artifactId } = entry;
  const parts = [{ text: '' }];
  if (!last && artifactId)
    run.output.emit(artifactEvent(run, { artifact: { artifactId, ...fields, parts }, lastChunk: true }));
  if (!last || !artifactId || outcome.error) return outcome;
  if (run.output.turn?.writer.isQueued(last)) last.artifactUpdate.lastChunk = true;
  else
    run.output.emit(artifactEvent(run, { artifact: { artifactId, parts }, append: true, lastChunk: true }));
  return outcome;
}

export function stream(run: AgentRun, name: string, chunks: Chunks, join: boolean): Promise<Streamed> {
  const { journal } = run;
  let read = false;
  return journal.perform({
    kind: 'stream',
    name,
    start(call) {
      read = true;
      if (Array.isArray(chunks)) return send(run, call, chunks, join);
      // Under the rules of format 1, a generator's calls belong to the code around the stream.
      const scope = journal.followsLegacyRules ? call.context.scope : undefined;
      return journal.within(call, () => send(run, call, chunks, join), { scope });
    },
    result: ({ record }) => new Streamed(record.text ?? '', record.entry.outcome?.value),
    closed() {
      if (!read) closeUnread(chunks).catch(() => {});
    },
  });
}
